// The numbers that the view has chosen: one type, in one dump or two, for the sites that pass
// the filters.
import { chosenLabels } from "heaptally/address.js";
import { HAS_BIRTHS, IN_BASE, IN_DUMP } from "heaptally/sides.js";
import {
    BEFORE,
    CHANGE,
    GAINS,
    LOSSES,
    NOISE_SIZE,
    TALLY_SIZE,
    addTally,
    tallyAt,
} from "heaptally/tally.js";

/** @import { Data, Label } from "heaptally/data.js" */
/** @import { Move, Sides } from "heaptally/sides.js" */
/** @import { Stacks } from "heaptally/stacks.js" */

export const NO_LABEL = "(none)"; // stands for a key that a site lacks, as in `top --by`

/**
 * A set's values for a key. Another tool's profile may give a sample several.
 * @param {Label[]} set
 * @param {string} key
 */
export function valuesIn(set, key) {
    const values = set.filter((label) => label[0] === key).map((label) => label[1]);
    return values.length ? values : [NO_LABEL];
}

/**
 * Whether a set of labels has, for each key chosen, one of its chosen values.
 * @param {Label[]} set
 * @param {Label[]} chosen
 */
export function hasChosen(set, chosen) {
    return chosen.every(([key]) =>
        valuesIn(set, key).some((value) => chosen.some(([k, v]) => k === key && v === value)),
    );
}

/**
 * Marks the sites that have a stack left, and the chosen labels.
 * @param {Data} data
 * @param {Stacks} stacks
 * @param {string} labels
 */
export function sitesShown(data, stacks, labels) {
    const chosen = chosenLabels(labels);
    const passes = data.labelSets.map((set) => hasChosen(set, chosen));
    return Uint8Array.from(data.sites.labels, (set, site) =>
        Number(passes[set] && stacks.end[site] > stacks.start[site]),
    );
}

/**
 * The moves whose noise cancels: as in `diff`, the filters keep both ends, and in one row.
 * @param {Sides} sides
 * @param {Stacks} stacks
 * @param {Uint8Array} shown
 */
export function movesWithinRows({ moves, spans: { site } }, { path, end }, shown) {
    /** @type {(a: number, b: number) => boolean} */
    const isOneRow = (a, b) =>
        Boolean(shown[a] && shown[b]) && path[end[a] - 1] === path[end[b] - 1];
    // With none, the same list lets the tallies be remembered through a change of filters.
    return moves.length ? moves.filter(({ from, to }) => isOneRow(site[from], site[to])) : moves;
}

/**
 * Adds the noise of a span to one side of a tally.
 * @param {Float64Array} tallies
 * @param {number} at Where the tally begins.
 * @param {Sides} sides
 * @param {number} span
 * @param {number} place IN_BASE or IN_DUMP
 * @param {number} times
 */
export function addNoise(tallies, at, { spans }, span, place, times = 1) {
    const side = (place === IN_DUMP) === spans.amount[span] > 0 ? GAINS : LOSSES;
    for (let field = 0; field < NOISE_SIZE; field++) {
        const sum = tallies[at + side + field] + times * spans.noise[span * NOISE_SIZE + field];
        tallies[at + side + field] = Math.max(0, sum);
    }
}

/**
 * The tally of every site. An allocation that is in both dumps cancels, noise and all.
 * @param {Data} data
 * @param {Sides} sides
 * @param {Move[]} moves From movesWithinRows.
 */
export function tallySites({ sites }, sides, moves) {
    const { spans, places } = sides;
    const tallies = new Float64Array(sites.stack.length * TALLY_SIZE);
    const unmoved = spans.amount.slice();
    for (const { from, to } of moves)
        [unmoved[from], unmoved[to]] = [unmoved[from] - spans.amount[to], 0];
    for (let span = 0; span < places.length; span++) {
        const [at, place, amount] = [
            spans.site[span] * TALLY_SIZE,
            places[span],
            spans.amount[span],
        ];
        if (place & IN_BASE) tallies[at + BEFORE] += amount;
        if (place === IN_BASE) tallies[at + CHANGE] -= amount;
        if (place === IN_DUMP) tallies[at + CHANGE] += amount;
        if (!unmoved[span] || (place === (IN_BASE | IN_DUMP) && spans.marks[span] & HAS_BIRTHS))
            continue;
        if (place & IN_BASE) addNoise(tallies, at, sides, span, IN_BASE);
        if (place & IN_DUMP) addNoise(tallies, at, sides, span, IN_DUMP);
    }
    for (const { from, to } of moves)
        if (unmoved[from])
            addNoise(tallies, spans.site[from] * TALLY_SIZE, sides, to, places[from], -1);
    return tallies;
}

export class Selection {
    /**
     * @param {Stacks} stacks
     * @param {Uint8Array} shown From sitesShown.
     * @param {Float64Array} tallies From tallySites.
     * @param {boolean} byChange Weigh sites by how much they changed, and not by their size.
     */
    constructor(stacks, shown, tallies, byChange) {
        this.stacks = stacks;
        this.tallies = tallies;
        /** How wide each site is drawn. Both dumps count, so that what has gone can be seen. */
        this.weight = new Float64Array(shown.length);
        const everySite = new Uint32Array(shown.length).map((_zero, site) => site);
        this.sites = everySite.filter((site) => {
            const before = tallies[site * TALLY_SIZE + BEFORE];
            const change = tallies[site * TALLY_SIZE + CHANGE];
            const size = Math.abs(before) + Math.abs(before + change);
            this.weight[site] = byChange ? Math.abs(change) : size;
            return shown[site] && size > 0;
        });
        this.total = this.sum(this.sites);
        this.unfiltered = this.sum(everySite);
        this.stackCount = new Set(this.sites.map((site) => stacks.start[site])).size;
    }

    /** @param {Uint32Array} sites */
    sum(sites) {
        const sums = new Float64Array(TALLY_SIZE);
        for (let at = 0; at < sites.length; at++) addTally(sums, 0, this.tallies, sites[at]);
        return sums;
    }

    /** @param {number} site */
    of(site) {
        return tallyAt(this.tallies, site);
    }

    /** Each place's own tally, and that of all stacks that hold it. Recursion counts once. */
    byPlace() {
        const { places, path, start, end } = this.stacks;
        const selves = new Float64Array(places.length * TALLY_SIZE);
        const totals = new Float64Array(places.length * TALLY_SIZE);
        const lastSite = new Int32Array(places.length).fill(-1);
        for (const site of this.sites) {
            addTally(selves, path[end[site] - 1], this.tallies, site);
            for (let at = start[site]; at < end[site]; at++) {
                if (lastSite[path[at]] !== site) addTally(totals, path[at], this.tallies, site);
                lastSite[path[at]] = site;
            }
        }
        return [...places.keys()]
            .filter((place) => lastSite[place] >= 0)
            .map((place) => ({
                place,
                self: tallyAt(selves, place),
                total: tallyAt(totals, place),
            }));
    }
}
