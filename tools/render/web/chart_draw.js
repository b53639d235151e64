// Draws the heap over time: stacked areas for a process with several dumps, and otherwise columns.
import { svg } from "heaptally/dom.js";
import { amount, scaleFor } from "heaptally/format.js";

/** @import { Bands } from "heaptally/bands.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { Run } from "heaptally/runs.js" */

const CHART_HEIGHT = 168;
const [LEFT, RIGHT, TOP, BOTTOM] = [64, 12, 32, CHART_HEIGHT - 22];
const MARKS_TOP = 21; // below the names of the processes
const LABEL_GAP = 48;
const NARROWEST_WITH_GAP = 6;
const GAP_BETWEEN_RUNS = 8; // on each side of the line between them
const LETTER_WIDTH = 6;

/**
 * Each run has a share of the width for each of its dumps.
 * @param {Run} run
 * @param {number} count How many dumps there are in all.
 * @param {number} width
 */
function edgesOf({ first, last }, count, width) {
    return [first, last + 1].map((index) => LEFT + ((width - LEFT - RIGHT) * index) / count);
}

/**
 * Where each dump is, from the chart's left edge.
 * @param {Model} model
 * @param {number} width
 */
export function positions({ data: { dumps }, runs }, width) {
    return runs.flatMap((run) => {
        const own = dumps.slice(run.first, run.last + 1);
        const [left, right] = edgesOf(run, dumps.length, width);
        if (!run.isTimed)
            return own.map((_dump, at) => left + ((right - left) * (at + 0.5)) / own.length);
        const gap = runs.length > 1 ? Math.min(GAP_BETWEEN_RUNS, (right - left) / 8) : 0;
        const [from, to] = [own[0].time_ms, own[own.length - 1].time_ms];
        return own.map(
            ({ time_ms }) =>
                left + gap + ((right - left - 2 * gap) * (time_ms - from)) / (to - from),
        );
    });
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
 * @param {Model["data"]} data
 * @param {number[]} xs
 * @param {number} width
 */
function timeLabels({ dumps, when }, xs, width) {
    let free = 0;
    return xs.flatMap((x, index) => {
        const tick = svg("line", { class: "tick", x1: x, x2: x, y1: BOTTOM, y2: BOTTOM + 4 });
        if (x < free) return [tick];
        const text = dumps[index].time_ms ? when(dumps[index].time_ms) : `dump ${index + 1}`;
        const textWidth = text.length * LETTER_WIDTH;
        free = x + textWidth + LABEL_GAP;
        const anchor = x > width - textWidth / 2 - RIGHT ? "end" : "middle";
        return [tick, svg("text", { x, y: BOTTOM + 17, "text-anchor": anchor }, text)];
    });
}

/**
 * @param {Run[]} runs
 * @param {Bands} bands
 * @param {number[]} xs
 * @param {(value: number) => number} y
 * @param {number} spacing Between columns.
 */
function bandShapes(runs, bands, xs, y, spacing) {
    // Gaps and outlines would wash out columns that are only a few pixels wide.
    const isCrowded = spacing < NARROWEST_WITH_GAP && runs.some((run) => !run.isTimed);
    const half = isCrowded ? spacing / 2 : Math.min(40, 0.4 * spacing);
    let floor = xs.map(() => 0);
    return bands.list.map(({ colour, values }) => {
        const low = floor;
        const high = (floor = low.map((below, index) => below + Math.max(0, values[index])));
        const outlines = runs.map(({ first, last, isTimed }) => {
            const own = Array.from({ length: last + 1 - first }, (_none, at) => first + at);
            const edge = (/** @type {number[]} */ levels) =>
                own.map((i) => `${xs[i]},${y(levels[i])}`);
            const column = (/** @type {number} */ i) =>
                `M${xs[i] - half},${y(low[i])}V${y(high[i])}h${2 * half}V${y(low[i])}Z`;
            return isTimed
                ? `M${[...edge(high), ...edge(low).reverse()].join(" ")}Z`
                : own.map(column).join("");
        });
        const look = `band ${colour} ${isCrowded ? "" : "outlined"}`;
        return svg("path", { class: look, d: outlines.join("") });
    });
}

/**
 * A line where each process's dumps end, and its name where there is room.
 * @param {Model} model
 * @param {number} width
 */
function runShapes({ data: { dumps }, runs }, width) {
    if (runs.length === 1 && !runs[0].hasEnded) return [];
    return runs.map((run) => {
        const [left, x] = edgesOf(run, dumps.length, width);
        const title = [
            `${run.title}${run.hasEnded ? " ended" : ""}`,
            run.hasEnded ? "ended" : "",
        ].find((text) => text.length * LETTER_WIDTH + 2 * GAP_BETWEEN_RUNS < x - left);
        return svg(
            "g",
            { class: run.hasEnded ? "run ended" : "run" },
            (run.hasEnded || run.last < dumps.length - 1) &&
                svg("line", { x1: x, x2: x, y1: 2, y2: BOTTOM }),
            svg("text", { x: x - GAP_BETWEEN_RUNS, y: 11, "text-anchor": "end" }, title),
        );
    });
}

/**
 * The grid, the bands and the time axis.
 * @param {Model} model
 * @param {Bands} bands
 * @param {number} width
 */
export function chartShapes(model, bands, width) {
    const [{ dumps }, { unit }] = [model.data, model.type];
    const xs = positions(model, width);
    const highest = Math.max(1, ...bands.totals);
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
    const areas = bandShapes(model.runs, bands, xs, y, (width - LEFT - RIGHT) / dumps.length);
    return [...grid, ...areas, ...runShapes(model, width), ...timeLabels(model.data, xs, width)];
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
            svg("line", { x1: x, x2: x, y1: MARKS_TOP, y2: BOTTOM }),
            svg("circle", { cx: x, cy: MARKS_TOP, r: 5 }),
        );
    if (base < 0) return [mark(xs[dump], "pick")];
    const range = svg("rect", {
        class: "range",
        x: Math.min(xs[base], xs[dump]),
        y: MARKS_TOP,
        width: Math.abs(xs[dump] - xs[base]),
        height: BOTTOM - MARKS_TOP,
    });
    return [range, mark(xs[base], "pick base"), mark(xs[dump], "pick")];
}

/** @param {number} x */
export function hoverShape(x) {
    return svg("line", { class: "hover", x1: x, x2: x, y1: MARKS_TOP, y2: BOTTOM });
}
