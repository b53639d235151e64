// The bands of the chart: the total in each dump, split by the functions that have the most.

/** @import { Data, SampleType } from "heaptally/data.js" */
/** @import { Stacks } from "heaptally/stacks.js" */

/**
 * @typedef {object} Band
 * @property {string | undefined} title Undefined for all the other functions.
 * @property {string} colour A class of theme.css.
 * @property {number[]} values One for each dump.
 */

/** @typedef {{list: Band[], totals: number[]}} Bands */

const NAMED_BANDS = 7; // theme.css has a colour for each

/** @type {Map<string, number>} Each function's first colour, in the order of giving. */
const firstColours = new Map();

/**
 * A function keeps its colour through filters, types and new dumps, unless one that had that colour
 * before it is shown too.
 * @param {string[]} titles
 */
function coloursOf(titles) {
    /** @type {(string | undefined)[]} */
    const owners = Array.from({ length: NAMED_BANDS });
    for (const [title, colour] of firstColours)
        if (titles.includes(title)) owners[colour] ??= title;
    const timesGiven = (/** @type {number} */ colour) =>
        [...firstColours.values()].filter((each) => each === colour).length;
    for (const title of titles.filter((each) => !owners.includes(each))) {
        const free = [...owners.keys()].filter((colour) => owners[colour] === undefined);
        const [colour] = free.sort((a, b) => timesGiven(a) - timesGiven(b));
        owners[colour] = title;
        if (!firstColours.has(title)) firstColours.set(title, colour);
    }
    return titles.map((title) => owners.indexOf(title));
}

/**
 * @param {Data} data
 * @param {SampleType} type
 * @param {Stacks} stacks
 * @param {Uint8Array} shown
 * @returns {Bands}
 */
export function findBands({ dumps }, { spans }, { places, path, end }, shown) {
    const leafOf = (/** @type {number} */ span) => path[end[spans.site[span]] - 1];
    const areas = new Float64Array(places.length);
    spans.site.forEach((site, span) => {
        const length = spans.last[span] - spans.first[span] + 1;
        if (shown[site]) areas[leafOf(span)] += spans.amount[span] * length;
    });
    const largest = [...areas.keys()]
        .filter((place) => areas[place] > 0)
        .sort((a, b) => areas[b] - areas[a])
        .slice(0, NAMED_BANDS);

    const bandOf = new Uint8Array(places.length).fill(largest.length);
    largest.forEach((place, band) => (bandOf[place] = band));
    const named = largest.map((place) => places[place].title);
    const [titles, colours] = [[...named, undefined], coloursOf(named)];
    const steps = titles.map(() => new Float64Array(dumps.length + 1));
    spans.site.forEach((site, span) => {
        if (!shown[site]) return;
        const step = steps[bandOf[leafOf(span)]];
        step[spans.first[span]] += spans.amount[span];
        step[spans.last[span] + 1] -= spans.amount[span];
    });

    const bands = titles
        .map((title, band) => {
            let value = 0;
            return {
                title,
                colour: `band-${colours[band] ?? "other"}`,
                values: dumps.map((_dump, index) => (value += steps[band][index])),
            };
        })
        .filter(({ values }) => values.some(Boolean));
    const totals = dumps.map((_dump, index) =>
        bands.reduce((sum, { values }) => sum + values[index], 0),
    );
    return { list: bands, totals };
}
