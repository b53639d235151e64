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

/** @param {Model} model */
function ownWarnings({ data, dump, base, type }) {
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
    const earlierRun = data.live ? runs[runs.length - 2] : undefined;
    return [
        ...[...ownWarnings(model)].map(withCode),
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
