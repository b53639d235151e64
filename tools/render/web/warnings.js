// What the reader must know before believing the figures.
import { chosenLabels } from "heaptally/address.js";
import { SCAN_KEYS, dumpId, factsNamed } from "heaptally/data.js";
import { button, html, part, refill, withCode } from "heaptally/dom.js";
import { amount, clock } from "heaptally/format.js";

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
    if (!text || !mapped?.spans.site.length) return text && withCode(`${text}.`);
    return withRemedy(`${text}.`, "Show the mappings", () => update({ type: mapped.name }));
}

/**
 * Says how a comparison of a service counts the processes that are in only one of its dumps.
 * @param {Model} model
 */
function changeOfProcesses({ data, dump, base, usesPair }) {
    if (usesPair)
        return (
            "Processes have come or gone, so this sets each one’s last dump against its first, " +
            "as `diff --all` does. One that has ended still shows what it grew by."
        );
    const running = new Set(data.dumps[dump].members.map(({ pid }) => pid));
    const hasLeft = data.dumps[base]?.members.some(({ pid }) => !running.has(pid));
    return hasLeft ? "Some processes ended in between, and their memory counts as freed." : "";
}

/** @param {Model} model */
function ownWarnings({ data, dump, base, type, usesPair }) {
    if (usesPair) return new Set([...(data.pair_warnings ?? []), ...data.dumps[dump].warnings]);
    const dumps = base < 0 ? [data.dumps[dump]] : [data.dumps[dump], data.dumps[base]];
    return new Set(
        dumps.flatMap((each) => [...each.warnings, ...factsNamed(each, `warning.${type.name}`)]),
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
    const change = changeOfProcesses(model);
    const earlierRun = data.live ? runs[runs.length - 2] : undefined;
    return [
        ...[...ownWarnings(model)].map(withCode),
        change && withCode(change),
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
                `${clock(data.dumps[earlierRun.last].time_ms)}. The chart still has its history.`,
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
