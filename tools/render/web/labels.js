// Whose memory it is: the amount under each value of each label. A click filters by one.
import { chosenLabels, toggleLabel } from "heaptally/address.js";
import { SCAN_KEYS } from "heaptally/data.js";
import { bar, button, find, html, part, refill } from "heaptally/dom.js";
import { amount, counted, signed } from "heaptally/format.js";
import { readPattern } from "heaptally/patterns.js";
import { remembered } from "heaptally/remembered.js";
import { NO_LABEL, addNoise, hasChosen, valuesIn } from "heaptally/selection.js";
import { after, before, change } from "heaptally/tally.js";
import { amountTerms, terms, withTooltip } from "heaptally/tooltip.js";

/** @import { Data } from "heaptally/data.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { Tally } from "heaptally/tally.js" */
/** @import { Selection } from "heaptally/selection.js" */

const VALUES_SHOWN = 8;
const finder = find("label-search", HTMLInputElement);

/**
 * An allocation whose label has changed is a real loss to one value and a gain to another, so its
 * noise does not cancel in either.
 * @param {Data} data
 * @param {Model["sides"]} sides
 * @param {Model["moves"]} moves
 * @param {string} key
 * @param {Map<string, Tally>} tallies By value.
 */
function addNoiseOfMoves({ labelSets, sites }, sides, moves, key, tallies) {
    const valueOf = (/** @type {number} */ span) =>
        valuesIn(labelSets[sites.labels[sides.spans.site[span]]], key)[0];
    for (const { from, to } of moves)
        for (const end of valueOf(from) === valueOf(to) ? [] : [from, to]) {
            const tally = tallies.get(valueOf(end));
            if (tally) addNoise(tally, 0, sides, to, sides.places[end]);
        }
}

/**
 * The values of each key, the largest first, among the sites that the other keys' choices keep.
 * A key's own choice is left out of account, or there would be no second value to choose.
 * @param {Data} data
 * @param {Selection} selection
 * @param {string} labels
 * @param {Model["sides"]} sides
 * @param {Model["moves"]} moves
 */
function valuesByKey(data, selection, labels, sides, moves) {
    const { start, end } = selection.stacks;
    /** @type {Map<number, number[]>} */
    const sitesBySet = new Map();
    data.sites.labels.forEach((set, site) => {
        const tally = selection.of(site);
        if (start[site] === end[site] || (!before(tally) && !after(tally))) return;
        if (!sitesBySet.get(set)?.push(site)) sitesBySet.set(set, [site]);
    });
    const keys = new Set(
        [...sitesBySet.keys()].flatMap((set) => data.labelSets[set].map(([key]) => key)),
    );
    return [...keys]
        .sort((a, b) => a.localeCompare(b))
        .map((key) => {
            const others = chosenLabels(labels).filter((label) => label[0] !== key);
            /** @type {Map<string, number[][]>} */
            const values = new Map();
            for (const [set, sites] of sitesBySet)
                if (hasChosen(data.labelSets[set], others))
                    for (const value of valuesIn(data.labelSets[set], key))
                        if (!values.get(value)?.push(sites)) values.set(value, [sites]);
            const tallies = new Map(
                [...values].map(([value, sites]) => [
                    value,
                    selection.sum(Uint32Array.from(sites.flat())),
                ]),
            );
            addNoiseOfMoves(data, sides, moves, key, tallies);
            return {
                key,
                values: [...tallies]
                    .map(([value, tally]) => ({ value, tally }))
                    .sort((a, b) => Math.abs(change(b.tally)) - Math.abs(change(a.tally))),
            };
        });
}

const rememberedValues = remembered(valuesByKey);

/** @param {Model} model */
export function keysOf({ data, selection, view, sides, moves }) {
    return rememberedValues(data, selection, view.labels, sides, moves);
}

export class Labels {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        this.refresh = remembered((/** @type {unknown[]} */ ..._causes) => this.draw());
        finder.addEventListener("input", () => this.draw());
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        this.refresh(model.selection);
    }

    draw() {
        const { data, dump, base } = this.model;
        // Processes have a card of their own. A scan's labels would all seem new beside a dump
        // that was not scanned, and its second holders only decide whether a row says "likely".
        const leftOut = [
            "holder_also",
            "loss_depth",
            "holder_size",
            ...(data.dumps[dump].members.length ? ["pid"] : []),
            ...(base >= 0 && !(data.dumps[dump].scan && data.dumps[base].scan) ? SCAN_KEYS : []),
        ];
        const keys = keysOf(this.model).filter(({ key }) => !leftOut.includes(key));
        const names = keys.flatMap(({ key, values }) =>
            values.map(({ value }) => `${key}=${value}`),
        );
        const { expression, error, matches } = readPattern(finder.value, names, true);
        finder.ariaInvalid = String(Boolean(error));
        part("label-error").textContent = error;
        part("labels-card").hidden = !keys.length;
        finder.hidden = !finder.value && keys.every(({ values }) => values.length <= VALUES_SHOWN);
        refill(
            part("labels"),
            keys.map(({ key, values }) => {
                const found = values.filter(
                    ({ value }) => !expression || matches(`${key}=${value}`),
                );
                const left = found.length - VALUES_SHOWN;
                return (
                    found.length > 0 &&
                    html(
                        "div",
                        { role: "group", "aria-label": key },
                        html("h3", { class: "name" }, key),
                        ...found
                            .slice(0, VALUES_SHOWN)
                            .map(({ value, tally }) =>
                                this.choice(
                                    [key, value],
                                    tally,
                                    change(values[0].tally),
                                    values.length,
                                ),
                            ),
                        left > 0 &&
                            html("p", { class: "quiet" }, `and ${counted(left, "smaller value")}`),
                    )
                );
            }),
        );
    }

    /**
     * @param {import("heaptally/data.js").Label} label
     * @param {Tally} tally
     * @param {number} largest
     * @param {number} valueCount
     */
    choice(label, tally, largest, valueCount) {
        const { view, comparing, intervals, type } = this.model;
        const id = JSON.stringify(label);
        const isOn = chosenLabels(view.labels).some((each) => JSON.stringify(each) === id);
        const element = button(
            { "data-id": id, "aria-pressed": isOn },
            () => this.update({ labels: toggleLabel(view.labels, label) }),
            html("span", { class: label[1] === NO_LABEL ? "name quiet" : "name" }, label[1]),
            bar(change(tally) / largest),
            html(
                "span",
                { class: comparing ? `trend ${intervals.trend(tally, valueCount)}` : "" },
                (comparing ? signed : amount)(change(tally), type.unit),
            ),
        );
        return withTooltip(element, () => [
            html("div", { class: "name" }, label.join("=")),
            terms(amountTerms(this.model, tally)),
        ]);
    }
}
