// Draws the heap over time: stacked areas for one process, and columns for dumps of several.
import { fact } from "heaptally/data.js";
import { svg } from "heaptally/dom.js";
import { amount, clock, day, scaleFor } from "heaptally/format.js";

/** @import { Dump } from "heaptally/data.js" */
/** @import { HeapHistory } from "heaptally/heap_history.js" */
/** @import { Model } from "heaptally/model.js" */

export const CHART_HEIGHT = 156;
const [LEFT, RIGHT, TOP, BOTTOM] = [64, 12, 20, CHART_HEIGHT - 22];
const LABEL_WIDTH = 96;
const NARROWEST_WITH_GAP = 6;
const DAY_MS = 86400e3;

/** @param {Dump[]} dumps */
export function isOneSeries(dumps) {
    const run = fact(dumps[0], "run");
    return (
        dumps.length > 2 &&
        dumps.every(
            (dump, index) =>
                fact(dump, "run") === run && dump.time_ms > (dumps[index - 1]?.time_ms ?? 0),
        )
    );
}

/**
 * Where each dump is, from the chart's left edge.
 * @param {Dump[]} dumps
 * @param {number} width
 */
export function positions(dumps, width) {
    const [first, last] = [dumps[0].time_ms, dumps[dumps.length - 1].time_ms];
    const byTime = isOneSeries(dumps);
    return dumps.map(
        ({ time_ms }, index) =>
            LEFT +
            (width - LEFT - RIGHT) *
                (byTime ? (time_ms - first) / (last - first) : (index + 0.5) / dumps.length),
    );
}

/**
 * A round step that divides the values up to `highest` into two to five parts.
 * @param {number} highest
 * @param {string} unit
 */
function gridStep(highest, unit) {
    const [size] = scaleFor(highest / 5, unit);
    const least = Math.max(1, highest / 5 / size);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    return size * (unit === "bytes" && step >= 500 ? step * 1.024 : step);
}

/**
 * @param {Dump[]} dumps
 * @param {number[]} xs
 * @param {number} width
 */
function timeLabels(dumps, xs, width) {
    const times = dumps.map((dump) => dump.time_ms);
    const known = times.filter(Boolean);
    const format = Math.max(...known) - Math.min(...known) > 3 * DAY_MS ? day : clock;
    let free = 0;
    return xs.flatMap((x, index) => {
        const tick = svg("line", { class: "tick", x1: x, x2: x, y1: BOTTOM, y2: BOTTOM + 4 });
        if (x < free) return [tick];
        free = x + LABEL_WIDTH;
        const anchor = x > width - LABEL_WIDTH / 3 ? "end" : "middle";
        return [
            tick,
            svg(
                "text",
                { x, y: BOTTOM + 17, "text-anchor": anchor },
                times[index] ? format(times[index]) : `dump ${index + 1}`,
            ),
        ];
    });
}

/**
 * @param {Dump[]} dumps
 * @param {HeapHistory} heap
 * @param {number[]} xs
 * @param {(value: number) => number} y
 */
function bandShapes(dumps, { bands }, xs, y) {
    const spacing = xs[1] - xs[0];
    // Gaps and outlines would wash out columns that are only a few pixels wide.
    const isCrowded = !isOneSeries(dumps) && spacing < NARROWEST_WITH_GAP;
    const half = isCrowded ? spacing / 2 : Math.min(40, 0.4 * spacing);
    let floor = xs.map(() => 0);
    return bands.map(({ title, values }, band) => {
        const [low, high] = [
            floor,
            floor.map((below, index) => below + Math.max(0, values[index])),
        ];
        floor = high;
        const edge = (/** @type {number[]} */ levels) => xs.map((x, i) => `${x},${y(levels[i])}`);
        const d = isOneSeries(dumps)
            ? `M${[...edge(high), ...edge(low).reverse()].join(" ")}Z`
            : xs
                  .map(
                      (x, i) => `M${x - half},${y(low[i])}V${y(high[i])}h${2 * half}V${y(low[i])}Z`,
                  )
                  .join("");
        const colour = `band-${title === undefined ? "other" : band}`;
        return svg("path", { class: `band ${colour} ${isCrowded ? "" : "outlined"}`, d });
    });
}

/**
 * The grid, the bands and the time axis.
 * @param {Model} model
 * @param {HeapHistory} heap
 * @param {number} width
 */
export function chartShapes({ data: { dumps }, type: { unit } }, heap, width) {
    const xs = positions(dumps, width);
    const highest = Math.max(1, ...heap.totals);
    const y = (/** @type {number} */ value) => BOTTOM - ((BOTTOM - TOP) * value) / highest;
    const step = gridStep(highest, unit);
    const grid = [];
    for (let value = 0; value <= highest; value += step)
        grid.push(
            svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
            svg(
                "text",
                { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" },
                amount(value, unit).replace(/\.0+\b/, ""),
            ),
        );
    return [...grid, ...bandShapes(dumps, heap, xs, y), ...timeLabels(dumps, xs, width)];
}

/**
 * Marks a moment, or two and the time between them.
 * @param {number[]} xs
 * @param {number} dump
 * @param {number} base -1 for none
 */
export function pickShapes(xs, dump, base) {
    const mark = (/** @type {number} */ x, /** @type {string} */ kind) =>
        svg(
            "g",
            { class: kind },
            svg("line", { x1: x, x2: x, y1: 8, y2: BOTTOM }),
            svg("circle", { cx: x, cy: 8, r: 5 }),
        );
    if (base < 0) return [mark(xs[dump], "pick")];
    const range = svg("rect", {
        class: "range",
        x: Math.min(xs[base], xs[dump]),
        y: 8,
        width: Math.abs(xs[dump] - xs[base]),
        height: BOTTOM - 8,
    });
    return [range, mark(xs[base], "pick base"), mark(xs[dump], "pick")];
}

/** @param {number} x */
export function hoverShape(x) {
    return svg("line", { class: "hover", x1: x, x2: x, y1: 8, y2: BOTTOM });
}
