// What the command found: leak verdicts, where resident memory is, and the dump's own facts.
import { factsOf } from "heaptally/data.js";
import { button, fill, html, nameElement, paragraphs, part, refill } from "heaptally/dom.js";
import { amount, counted, signed } from "heaptally/format.js";
import { drawMemory } from "heaptally/memory.js";
import { exactly } from "heaptally/patterns.js";
import { remembered } from "heaptally/remembered.js";
import { terms } from "heaptally/tooltip.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Dump, LeakRow, Leaks } from "heaptally/data.js" */

const FIRST_VERDICTS = 5;
const MORE_VERDICTS = 100;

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
        html("span", { class: `badge ${verdict}` }, verdict === "leak" ? "growing" : verdict),
        button(
            { class: "link", "data-id": name, title: "Highlight in the flame graph" },
            highlight,
            nameElement(name),
        ),
        html("span", { class: "size" }, amount(bytes, "bytes") + growth),
        html("p", { class: "quiet" }, reason),
    );
}

/**
 * @param {Leaks} leaks
 * @param {Update} update
 */
function drawLeaks(leaks, update) {
    part("leaks-card").hidden = !leaks.rows.length;
    const more = part("more-leaks");
    const list = (/** @type {number} */ count) => {
        refill(
            part("leaks"),
            leaks.rows.slice(0, count).map((row) => verdictItem(row, update)),
        );
        more.hidden = count >= leaks.rows.length;
        more.onclick = () => list(count + MORE_VERDICTS);
    };
    part("leaks-basis").textContent = `From ${counted(leaks.dump_count, "dump")}.`;
    paragraphs(part("leak-notes"), leaks.notes);
    list(Math.max(FIRST_VERDICTS, part("leaks").childElementCount));
}

/** @param {Dump} dump */
function drawFacts(dump) {
    fill(part("facts"), [
        terms(dump.name ? [["file", dump.name], ...factsOf(dump)] : factsOf(dump)),
    ]);
}

const draw = {
    leaks: remembered(drawLeaks),
    memory: remembered(drawMemory),
    facts: remembered(drawFacts),
};

/**
 * @param {import("heaptally/model.js").Model} model
 * @param {Update} update
 */
export function showFindings({ data, dump, base, leaks, isFiltered }, update) {
    draw.leaks(leaks, update);
    draw.memory(data.dumps[dump].memory, data.dumps[base]?.memory);
    draw.facts(data.dumps[dump]);
    part("report").classList.toggle("filtered", isFiltered);
    part("version").textContent = `heaptally ${data.version}`;
}
