// The top of the page: whose heap this is, how large, and what the reader must know about it.
import { dumpId, fact } from "heaptally/data.js";
import { button, html, part, refill } from "heaptally/dom.js";
import {
    amount,
    baseName,
    clock,
    counted,
    duration,
    moment,
    percent,
    signed,
} from "heaptally/format.js";
import { after, before, change } from "heaptally/tally.js";
import { intervalText, trendTitle } from "heaptally/tooltip.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Child } from "heaptally/dom.js" */
/** @import { Model } from "heaptally/model.js" */

const UNFILTERED = ", without the filters";

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} value
 * @param {string} note
 */
function figure(id, title, value, note) {
    return html(
        "div",
        { class: "card figure", id },
        html("h2", {}, title),
        html("div", { class: "value" }, ...value),
        html("div", { class: "quiet" }, note),
    );
}

/** @param {Model} model */
function whyNoInterval({ data, dump, base }) {
    return data.dumps[dump].is_peak || data.dumps[base]?.is_peak
        ? "A sampled peak runs high, and has no interval"
        : "No interval: how it was sampled is not known";
}

/** @param {string} title "Bytes in use" loses its capital, and "CPU time" does not. */
function inSentence(title) {
    return title.replace(/^[A-Z](?![A-Z])/, (letter) => letter.toLowerCase());
}

/** @param {Model} model */
function totalFigure(model) {
    const {
        selection: { total },
        type: { title, unit },
        intervals,
    } = model;
    const interval = intervalText(model, total);
    const note = !intervals.areKnown
        ? whyNoInterval(model)
        : interval === "exact"
          ? "Exact"
          : `95% interval: ${interval}`;
    if (!model.comparing) return figure("total", title, [amount(after(total), unit)], note);
    const trend = intervals.trend(total);
    return figure(
        "total",
        `Change in ${inSentence(title)}`,
        [
            signed(change(total), unit),
            html("span", { class: `badge ${trend}` }, trendTitle(model, trend)),
        ],
        note,
    );
}

/** @param {Model} model */
function comparisonFigure({
    data: { dumps, live },
    dump,
    base,
    isBackwards,
    selection: { total },
    type: { unit },
}) {
    const [from, to] = [dumps[base], dumps[dump]];
    const gap =
        from.time_ms && to.time_ms
            ? `, ${duration(Math.abs(to.time_ms - from.time_ms))} apart`
            : "";
    return figure(
        "compared",
        isBackwards ? "Later and earlier" : "Before and after",
        [`${amount(before(total), unit)} → ${amount(after(total), unit)}`],
        // A live page's dumps change their numbers as the history is thinned out.
        live
            ? `${clock(from.time_ms)} and ${clock(to.time_ms)}${gap}`
            : `Dumps ${base + 1} and ${dump + 1}${gap}`,
    );
}

/** @param {Model} model */
function samplingText({ data, dump, type }) {
    const coarsest = type.rates[dump];
    if (!type.is_heap) return "";
    if (!coarsest)
        return coarsest === 0 && data.dumps[dump].period === 1 ? "Every allocation recorded" : "";
    const finest = Number(fact(data.dumps[dump], "finest_rate"));
    const from = finest > 0 && finest < coarsest ? `${amount(finest, "bytes")} to ` : "";
    return `One sample for each ${from}${amount(coarsest, "bytes")} allocated`;
}

/** @param {Model} model */
function stacksFigure(model) {
    const { total, unfiltered, stackCount } = model.selection;
    return figure(
        "stacks",
        "Stacks",
        [stackCount.toLocaleString("en-US")],
        model.isFiltered
            ? `Filters keep ${percent(after(total), after(unfiltered))} of the total`
            : samplingText(model),
    );
}

/** @param {Model} model */
function residentFigure({ data, dump, isFiltered }) {
    const { memory } = data.dumps[dump];
    if (!memory?.lines.length) return undefined;
    const largest = memory.lines.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    return figure(
        "resident",
        (memory.total_is_rss ? "Resident memory" : "Held by the allocator") +
            (isFiltered ? UNFILTERED : ""),
        [amount(memory.total_bytes, "bytes")],
        largest.bytes > memory.total_bytes
            ? `Less than the ${amount(largest.bytes, "bytes")} of ${largest.title}`
            : `${percent(largest.bytes, memory.total_bytes)}: ${largest.title}`,
    );
}

/** @param {Model} model */
function leaksFigure({ leaks, isFiltered }) {
    if (!leaks.rows.length) return undefined;
    const having = (/** @type {string} */ verdict) =>
        leaks.rows.filter((row) => row.verdict === verdict);
    const bytesThatAre = (/** @type {string} */ verdict) =>
        having(verdict).reduce((sum, row) => sum + row.bytes, 0);
    const found = having("leak");
    const noneFound = bytesThatAre("unclear") > bytesThatAre("steady") ? "Unclear" : "None found";
    return figure(
        "leak-count",
        "Growing" + (isFiltered ? UNFILTERED : ""),
        [
            button(
                {
                    class: found.length ? "link trend grew" : "link trend",
                    title: "Go to the verdicts",
                    "data-id": "verdicts",
                },
                () => part("leaks-card").scrollIntoView({ block: "nearest" }),
                found.length ? counted(found.length, "site") : noneFound,
            ),
        ],
        found.length
            ? `${signed(found[0].bytes_per_hour, "bytes")} an hour in ${found[0].name}`
            : `${having("steady").length} steady, ${having("unclear").length} unclear`,
    );
}

/**
 * @param {Model} model
 * @param {Update} update
 * @returns {Child[]}
 */
function warningsOf(model, update) {
    const { data, dump, base, runs } = model;
    const swap = () => update({ dump: dumpId(data, base), base: dumpId(data, dump) });
    const restarted = data.live && runs.length > 1 && runs[runs.length - 2];
    return [
        ...new Set([...data.dumps[dump].warnings, ...(data.dumps[base]?.warnings ?? [])]),
        model.isDumpMissing && "The address names a dump that this page does not hold.",
        model.comparing &&
            !model.intervals.areKnown &&
            "With no intervals, the colours cannot tell a real change from noise.",
        model.isBackwards &&
            html(
                "span",
                {},
                "This comparison runs backwards in time, so what has grown is shown as less. ",
                button({ class: "link", "data-id": "swap" }, swap, "Swap the two"),
            ),
        restarted &&
            restarted.hasEnded &&
            `The process with ${restarted.title} has ended, and was last seen at ` +
                `${clock(data.dumps[restarted.last].time_ms)}. The chart still has its history.`,
    ];
}

/**
 * @param {Model} model
 * @param {Update} update
 */
export function showSummary(model, update) {
    const { data, comparing } = model;
    const dump = data.dumps[model.dump];
    const title = baseName(fact(dump, "program") ?? dump.name) || "Profile";
    const pid = fact(dump, "pid");
    document.title = `${title} · heaptally`;
    part("title").textContent = title;
    part("subtitle").textContent = [
        pid && `pid ${pid}`,
        fact(dump, "host"),
        dump.time_ms && moment(dump.time_ms),
    ]
        .filter(Boolean)
        .join(" · ");

    refill(
        part("warnings"),
        warningsOf(model, update).map((warning) => warning && html("p", {}, warning)),
    );
    refill(part("figures"), [
        totalFigure(model),
        comparing && comparisonFigure(model),
        stacksFigure(model),
        !comparing && residentFigure(model),
        leaksFigure(model),
    ]);
}
