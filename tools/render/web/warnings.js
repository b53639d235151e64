// What the reader must know before believing the figures.
import { chosenLabels } from "heaptally/address.js";
import { SCAN_KEYS, dumpId, factsNamed } from "heaptally/data.js";
import { button, html, part, refill, withCode } from "heaptally/dom.js";
import { amount, counted } from "heaptally/format.js";
import { sentence } from "heaptally/sentences.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Child } from "heaptally/dom.js" */
/** @import { Model } from "heaptally/model.js" */

// As in tools/analysis/stats/coverage.c: less than this is the ordinary data of any program.
const NOTABLE_BYTES = 16 * 1024 ** 2;

/**
 * A sentence, and what to do about it.
 * @param {string} text
 * @param {string} remedy
 * @param {() => void} act
 */
function withRemedy(text, remedy, act) {
    return html(
        "span",
        {},
        withCode(`${text} `),
        button({ class: "link", "data-id": remedy }, act, remedy),
    );
}

/**
 * Says when most of resident memory, or of its growth, is not in the heap.
 * @param {Model} model
 * @param {Update} update
 */
function unseenMemory({ data, dump, base, type }, update) {
    const [now, then] = [data.dumps[dump].coverage, data.dumps[base]?.coverage];
    if (type.family !== "heap" || !now) return undefined;
    let text = now.warning;
    if (base >= 0) {
        const growth = then ? now.resident_bytes - then.resident_bytes : 0;
        const elsewhere = growth - Math.max(0, now.explained_bytes - (then?.explained_bytes ?? 0));
        if (elsewhere < NOTABLE_BYTES || elsewhere <= growth / 2) return undefined;
        text =
            `Most of the growth of RSS, ${amount(elsewhere, "bytes")}, is not in this profile. ` +
            "“Where resident memory is” has the change in each line";
    }
    const mapped = data.types.find(({ name }) => name === "mapped_resident");
    if (!text || base < 0 || !mapped?.spans.site.length)
        return text && sentence(`${text}.`, data, update);
    return withRemedy(`${text}.`, "Show the mappings", () => update({ type: mapped.name }));
}

/**
 * Says how a comparison of a service counts the processes that are in only one of its dumps.
 * @param {Model} model
 */
function changeOfProcesses({ data, dump, base, sides: { service, usesPair } }) {
    if (!service) {
        const running = new Set(data.dumps[dump].members.map(({ pid }) => pid));
        const hasLeft = data.dumps[base]?.members.some(({ pid }) => !running.has(pid));
        return hasLeft
            ? ["Some processes ended in between, and their memory counts as freed."]
            : [];
    }
    const { hasChanged, unseenCount, newcomers } = service;
    const method =
        "Processes have come or gone, so this sets each one’s last dump against its first, " +
        "as `diff --all` does. One that has ended still shows what it grew by.";
    if (usesPair) return [method, ...(data.pair_warnings ?? [])];
    return [
        hasChanged && method,
        unseenCount > 0 &&
            `${unseenCount} of them wrote only one dump, so any growth there is not seen.`,
        newcomers.size > 0 &&
            `${newcomers.size} joined and wrote only one dump, all of which counts as growth.`,
    ];
}

/** @param {Model} model */
function ownWarnings({ data, dump, base, type, sides }) {
    const dumps = base < 0 ? [data.dumps[dump]] : [data.dumps[dump], data.dumps[base]];
    return dumps.flatMap((each) => [
        ...(sides.usesPair && each !== dumps[0] ? [] : each.warnings),
        type.family !== "mappings" && each.nothing_sampled,
        ...factsNamed(each, `warning.${type.name}`),
    ]);
}

/**
 * The verdicts are of one run. So that they are no all-clear for the others, this leads to the
 * latest of those in which something grew.
 * @param {Model} model
 * @param {Update} update
 */
function growthInOtherRuns({ data, dump, judgement }, update) {
    const others = data.judgements.filter(
        (each) => each !== judgement && each.leaks.rows.some(({ verdict }) => verdict === "leak"),
    );
    const last = data.dumps.findLastIndex((each) =>
        others.includes(data.judgements[each.judgement]),
    );
    if (last < 0 || dump !== data.default_dump) return undefined;
    const { time_ms } = data.dumps[last];
    return withRemedy(
        `The verdicts are of this run alone. Memory grew in ${counted(others.length, "other run")}` +
            (time_ms ? `, last seen at ${data.when(time_ms)}.` : "."),
        "Show that",
        () => update({ dump: dumpId(data, last), base: "" }),
    );
}

/**
 * @param {Model} model
 * @param {Update} update
 * @returns {Child[]}
 */
function warningsOf(model, update) {
    const { data, view, dump, base, runs, type } = model;
    const swap = () => update({ dump: dumpId(data, base), base: dumpId(data, dump) });
    const earlierRun = data.live ? runs[runs.length - 2] : undefined;
    return [
        ...[...new Set([...ownWarnings(model), ...changeOfProcesses(model)])].map(
            (text) => text && sentence(text, data, update),
        ),
        dump === data.default_dump && data.ending_note,
        unseenMemory(model, update),
        model.isDumpMissing && "The address names a dump that this page does not hold.",
        view.type &&
            view.type !== type.name &&
            "The address names a sample type that not every dump has.",
        model.comparing &&
            !model.intervals.areKnown &&
            "With no intervals, the colours cannot tell a real change from noise.",
        model.isBackwards &&
            withRemedy(
                "This comparison runs backwards in time, so what has grown is shown as less.",
                "Swap the two",
                swap,
            ),
        chosenLabels(view.labels).some(([key]) => SCAN_KEYS.includes(key)) &&
            !data.dumps.every(({ scan }) => scan) &&
            "Not every dump was scanned. The filter leaves nothing of those that were not.",
        earlierRun?.hasEnded &&
            `The process with ${earlierRun.title} has ended, and was last seen at ` +
                `${data.when(data.dumps[earlierRun.last].time_ms)}. The chart still has its history.`,
        growthInOtherRuns(model, update),
    ];
}

/**
 * @param {Model} model
 * @param {Update} update
 */
export function showWarnings(model, update) {
    refill(
        part("warnings"),
        warningsOf(model, update).map((warning) => warning && html("p", {}, warning)),
    );
}
