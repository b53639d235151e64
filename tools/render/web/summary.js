// The top of the page: whose profile this is, and its main figures.
import { fact } from "heaptally/data.js";
import { button, html, part, refill } from "heaptally/dom.js";
import { amount, baseName, counted, duration, moment, percent, signed } from "heaptally/format.js";
import { after, before, change } from "heaptally/tally.js";
import { intervalText, trendTitle } from "heaptally/tooltip.js";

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
function whyNoInterval({ data, dump, base, type }) {
    return type.is_peak || data.dumps[dump].is_peak || data.dumps[base]?.is_peak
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
    if (model.whyUnknown) return figure("total", title, ["Not known"], model.whyUnknown);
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
    data: { dumps, live, when },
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
            ? `${when(from.time_ms)} and ${when(to.time_ms)}${gap}`
            : `Dumps ${base + 1} and ${dump + 1}${gap}`,
    );
}

/** @param {Model} model */
function samplingText({ data, dump, type }) {
    const coarsest = type.rates[dump];
    if (type.family === "mappings") return "Every mapping recorded";
    if (type.family === "time")
        return coarsest ? `One sample for each ${amount(coarsest, "nanoseconds")}` : "";
    if (type.family === "unknown") return "";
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

/**
 * @param {number} explained
 * @param {number} whole
 */
function explainedText(explained, whole) {
    const share = Math.min(1, Math.max(0, explained / whole));
    return `The live heap explains ${Math.round(100 * share)}%`;
}

/** @param {Model} model */
function residentFigure({ data, dump, isFiltered }) {
    const { memory, coverage } = data.dumps[dump];
    if (!memory) return undefined;
    return figure(
        "resident",
        (memory.total_is_rss ? "Resident memory" : "Held by the allocator") +
            (isFiltered ? UNFILTERED : ""),
        [amount(memory.total_bytes, "bytes")],
        coverage ? explainedText(coverage.explained_bytes, coverage.resident_bytes) : "",
    );
}

/** @param {Model} model */
function residentChangeFigure({ data, dump, base, isFiltered }) {
    const [now, then] = [data.dumps[dump].coverage, data.dumps[base].coverage];
    if (!now || !then) return undefined;
    const growth = now.resident_bytes - then.resident_bytes;
    return figure(
        "resident",
        "Change in resident memory" + (isFiltered ? UNFILTERED : ""),
        [signed(growth, "bytes")],
        growth > 0 ? explainedText(now.explained_bytes - then.explained_bytes, growth) : "",
    );
}

/**
 * What grows is counted as in the answer below it, where Python's pools do not count beside the
 * objects in them. The verdicts have growth that is too small for the answer.
 * @param {Model} model
 */
function leaksFigure({ judgement: { answer, leaks }, isFiltered }) {
    if (!leaks.rows.length) return undefined;
    const findings = answer?.findings.filter((finding) => finding.bytes_per_hour > 0) ?? [];
    const found = findings.length ? findings : leaks.rows.filter((row) => row.verdict === "leak");
    const noneFound = leaks.is_mostly_unclear ? "Unclear" : "None found";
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
            ? `${signed(
                  found.reduce((sum, row) => sum + row.bytes_per_hour, 0),
                  "bytes",
              )} an hour`
            : `${leaks.steady_count} steady, ${leaks.unclear_count} unclear`,
    );
}

/** @param {Model} model */
function unexplainedFigure({ data, dump, comparing }) {
    const [used, unexplained] = ["cpu_used", "cpu_unexplained"].map((key) =>
        Number(fact(data.dumps[dump], key)),
    );
    if (comparing || !(used > 0 && unexplained >= 0)) return undefined;
    return figure(
        "unexplained",
        "Not in any sample",
        [amount(unexplained, "nanoseconds")],
        `${percent(unexplained, used)} of the kernel's count, ${amount(used, "nanoseconds")}`,
    );
}

/** @param {Model} model */
export function showSummary(model) {
    const { data, comparing } = model;
    const dump = data.dumps[model.dump];
    const title = baseName(fact(dump, "program") ?? dump.name) || "Profile";
    const pid = fact(dump, "pid");
    document.title = `${title} · heaptally`;
    part("title").textContent = title;
    part("subtitle").textContent = [
        pid && `pid ${pid}`,
        dump.members.length &&
            (dump.members.length > 1 ? `${dump.members.length} processes` : "1 process"),
        fact(dump, "host"),
        dump.time_ms && moment(dump.time_ms),
        dump.duration_ns && `over ${amount(dump.duration_ns, "nanoseconds")}`,
    ]
        .filter(Boolean)
        .join(" · ");

    refill(part("figures"), [
        totalFigure(model),
        comparing && !model.whyUnknown && comparisonFigure(model),
        !model.whyUnknown && stacksFigure(model),
        comparing ? residentChangeFigure(model) : residentFigure(model),
        unexplainedFigure(model),
        leaksFigure(model),
    ]);
}
