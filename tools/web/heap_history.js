// The heap over time, split by the functions that allocated the most.

/** @import { Data, SampleType } from "heaptally/data.js" */
/** @import { Stacks } from "heaptally/stacks.js" */

/**
 * @typedef {object} Band
 * @property {string | undefined} title Undefined for all the other functions.
 * @property {number[]} values One for each dump.
 */

/** @typedef {{bands: Band[], totals: number[]}} HeapHistory */

const NAMED_BANDS = 7; // theme.css has a colour for each

/**
 * @param {Data} data
 * @param {SampleType} type
 * @param {Stacks} stacks
 * @param {Uint8Array} shown
 * @returns {HeapHistory}
 */
export function heapHistory({ dumps }, { spans }, { places, path, end }, shown) {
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
    const titles = [...largest.map((place) => places[place].title), undefined];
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
            return { title, values: dumps.map((_dump, index) => (value += steps[band][index])) };
        })
        .filter(({ values }) => values.some(Boolean));
    const totals = dumps.map((_dump, index) =>
        bands.reduce((sum, { values }) => sum + values[index], 0),
    );
    return { bands, totals };
}
