// What the command found: leak verdicts, where resident memory is, and the dump's own facts.
import { factsOf } from "heaptally/data.js";
import { bar, button, fill, html, part } from "heaptally/dom.js";
import { amount, counted, exact, percent, signed } from "heaptally/format.js";
import { remembered } from "heaptally/model.js";
import { exactly } from "heaptally/patterns.js";
import { terms } from "heaptally/tooltip.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Data, Dump, LeakRow } from "heaptally/data.js" */

const FIRST_VERDICTS = 5;
const MORE_VERDICTS = 100;

/**
 * @param {string} id
 * @param {string[]} notes
 */
function showNotes(id, notes) {
    fill(
        part(id),
        notes.map((note) => html("p", {}, note)),
    );
}

/**
 * @param {LeakRow} row
 * @param {Update} update
 */
function verdictItem({ name, verdict, bytes, bytes_per_hour, reason }, update) {
    const highlight = () => {
        update({ search: exactly(name) });
        part("flame-card").scrollIntoView({ block: "nearest" });
    };
    const growth = verdict === "leak" ? `, ${signed(bytes_per_hour, "bytes")} an hour` : "";
    return html(
        "li",
        {},
        html("span", { class: `badge ${verdict}` }, verdict),
        button({ class: "name link", title: "Highlight in the flame graph" }, highlight, name),
        html("span", { class: "size" }, amount(bytes, "bytes") + growth),
        html("p", { class: "quiet" }, reason),
    );
}

/**
 * @param {Data} data
 * @param {Update} update
 */
function drawLeaks({ leaks }, update) {
    part("leaks-card").hidden = !leaks.rows.length;
    const more = part("more-leaks");
    const draw = (/** @type {number} */ count) => {
        fill(
            part("leaks"),
            leaks.rows.slice(0, count).map((row) => verdictItem(row, update)),
        );
        more.hidden = count >= leaks.rows.length;
        more.onclick = () => draw(count + MORE_VERDICTS);
    };
    part("leaks-basis").textContent = `From ${counted(leaks.dump_count, "dump")}.`;
    showNotes("leak-notes", leaks.notes);
    draw(Math.max(FIRST_VERDICTS, part("leaks").childElementCount));
}

/**
 * @param {Dump} dump
 * @param {Dump | undefined} base
 */
function drawMemory({ memory }, base) {
    part("memory-card").hidden = !memory;
    if (!memory) return;
    const earlier = base?.memory;
    /** @type {(title: string, bytes: number, was: number | undefined) => HTMLElement} */
    const line = (title, bytes, was) =>
        html(
            "tr",
            {},
            html("td", {}, title),
            html("td", { title: exact(bytes, "bytes") }, amount(bytes, "bytes")),
            html(
                "td",
                { class: "share quiet" },
                bar(Math.max(0, bytes) / memory.total_bytes),
                percent(bytes, memory.total_bytes),
            ),
            was !== undefined && html("td", { title: "Change" }, signed(bytes - was, "bytes")),
        );
    fill(part("memory"), [
        ...memory.lines.map(({ title, bytes }) => {
            const was = earlier?.lines.find((each) => each.title === title)?.bytes;
            return Boolean(bytes || was) && line(title, bytes, was);
        }),
        line(
            memory.total_is_rss ? "resident" : "held by the allocator",
            memory.total_bytes,
            earlier?.total_bytes,
        ),
    ]);
    const swapped = memory.swapped_bytes
        ? [`${amount(memory.swapped_bytes, "bytes")} is in swap.`]
        : [];
    showNotes("memory-notes", [...swapped, ...memory.notes]);
}

/** @param {Dump} dump */
function drawFacts(dump) {
    fill(part("facts"), [
        terms(dump.name ? [["file", dump.name], ...factsOf(dump)] : factsOf(dump)),
    ]);
}

const [leaks, memory, facts] = [
    remembered(drawLeaks),
    remembered(drawMemory),
    remembered(drawFacts),
];

/**
 * @param {import("heaptally/model.js").Model} model
 * @param {Update} update
 */
export function showFindings({ data, dump, base }, update) {
    leaks(data, update);
    memory(data.dumps[dump], data.dumps[base]);
    facts(data.dumps[dump]);
    part("version").textContent = `heaptally ${data.version}`;
}
