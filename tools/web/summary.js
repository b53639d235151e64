// The top of the page: whose heap this is, how large, and what the reader must know about it.
import { fact } from "heaptally/data.js";
import { button, fill, html, part } from "heaptally/dom.js";
import {
    amount,
    baseName,
    counted,
    duration,
    moment,
    percent,
    signed,
    typeTitle,
} from "heaptally/format.js";
import { remembered } from "heaptally/model.js";
import { after, before, change } from "heaptally/tally.js";
import { TREND_TITLES, intervalText } from "heaptally/tooltip.js";

/** @import { Child } from "heaptally/dom.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { Selection } from "heaptally/selection.js" */

const matched = remembered((/** @type {Selection} */ selection, /** @type {Uint8Array} */ marks) =>
    selection.under(marks),
);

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

/** @param {Model} model */
function totalFigure(model) {
    const {
        selection: { total },
        type: { name, unit },
        intervals,
    } = model;
    const interval = intervalText(model, total);
    const note = !intervals.areKnown
        ? whyNoInterval(model)
        : interval === "exact"
          ? "Exact"
          : `95% interval: ${interval}`;
    if (!model.comparing)
        return figure("total", typeTitle(name), [amount(after(total), unit)], note);
    const trend = intervals.trend(total);
    return figure(
        "total",
        `Change in ${typeTitle(name).toLowerCase()}`,
        [
            signed(change(total), unit),
            html("span", { class: `badge ${trend}` }, TREND_TITLES[trend]),
        ],
        note,
    );
}

/** @param {Model} model */
function comparisonFigure({ data: { dumps }, dump, base, selection: { total }, type: { unit } }) {
    const [from, to] = [dumps[base], dumps[dump]];
    const gap =
        from.time_ms && to.time_ms
            ? `, ${duration(Math.abs(to.time_ms - from.time_ms))} apart`
            : "";
    return figure(
        "compared",
        "Before and after",
        [`${amount(before(total), unit)} → ${amount(after(total), unit)}`],
        `Dumps ${base + 1} and ${dump + 1}${gap}`,
    );
}

/** @param {Model} model */
function samplingText({ data, dump, type }) {
    const coarsest = type.rates[dump];
    if (!coarsest)
        return coarsest === 0 && data.dumps[dump].period === 1 ? "Every allocation recorded" : "";
    const finest = Number(fact(data.dumps[dump], "finest_rate"));
    const from = finest > 0 && finest < coarsest ? `${amount(finest, "bytes")} to ` : "";
    return `One sample for each ${from}${amount(coarsest, "bytes")} allocated`;
}

/** @param {Model} model */
function stacksFigure(model) {
    const { total, unfiltered, stackCount } = model.selection;
    const { view } = model;
    const isFiltered = view.focus || view.ignore || view.hide || view.labels;
    return figure(
        "stacks",
        "Stacks",
        [stackCount.toLocaleString("en-US")],
        isFiltered
            ? `Filters keep ${percent(after(total), after(unfiltered))} of the total`
            : samplingText(model),
    );
}

/** @param {Model} model */
function residentFigure({ data, dump }) {
    const { memory } = data.dumps[dump];
    if (!memory?.lines.length) return undefined;
    const largest = memory.lines.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    return figure(
        "resident",
        memory.total_is_rss ? "Resident memory" : "Held by the allocator",
        [amount(memory.total_bytes, "bytes")],
        largest.bytes > memory.total_bytes
            ? `Less than the ${amount(largest.bytes, "bytes")} of ${largest.title}`
            : `${percent(largest.bytes, memory.total_bytes)}: ${largest.title}`,
    );
}

/** @param {Model} model */
function leaksFigure({ data: { leaks } }) {
    if (!leaks.rows.length) return undefined;
    const having = (/** @type {string} */ verdict) =>
        leaks.rows.filter((row) => row.verdict === verdict);
    const bytesThatAre = (/** @type {string} */ verdict) =>
        having(verdict).reduce((sum, row) => sum + row.bytes, 0);
    const found = having("leak");
    const noneFound = bytesThatAre("unclear") > bytesThatAre("steady") ? "Unclear" : "None found";
    return figure(
        "leak-count",
        "Leaks",
        [
            button(
                {
                    class: found.length ? "link trend grew" : "link trend",
                    title: "Go to the verdicts",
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

/** @param {Model} model */
function matchedText({ matches, selection, comparing, type: { unit } }) {
    if (!matches) return "";
    const tally = matched(selection, matches);
    if (!before(tally) && !after(tally)) return "No match";
    const share = percent(after(tally), after(selection.total));
    return `${share} matched · ${(comparing ? signed : amount)(change(tally), unit)}`;
}

/** @param {Model} model */
export function showSummary(model) {
    const { data, comparing } = model;
    const dump = data.dumps[model.dump];
    const title = baseName(fact(dump, "program") ?? dump.name) || "Heap profile";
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

    const warnings = new Set([...dump.warnings, ...(data.dumps[model.base]?.warnings ?? [])]);
    if (model.isDumpMissing) warnings.add("The address names a dump that this page does not hold.");
    if (comparing && !model.intervals.areKnown)
        warnings.add("With no intervals, the colours cannot tell a real change from noise.");
    fill(
        part("warnings"),
        [...warnings].map((text) => html("p", {}, text)),
    );
    fill(part("figures"), [
        totalFigure(model),
        comparing && comparisonFigure(model),
        stacksFigure(model),
        !comparing && residentFigure(model),
        leaksFigure(model),
    ]);
    part("matched").textContent = matchedText(model);
}
