// Where resident memory is, and how each line has changed between two dumps.
import { bar, fill, html, paragraphs, part } from "heaptally/dom.js";
import { amount, exact, percent, signed } from "heaptally/format.js";
import { sentence } from "heaptally/sentences.js";

/** @import { Memory } from "heaptally/data.js" */

/** @typedef {{title: string, bytes?: number, change?: number}} Line */

/**
 * Two dumps may split memory differently: one taken from outside may not see into the allocator.
 * Then what is "not placed" means something else in each. Those lines are compared as one, so that
 * the changes still add up.
 * @param {Memory} memory
 * @param {Memory} earlier
 * @returns {Line[]}
 */
function comparedLines(memory, earlier) {
    const before = new Map(earlier.lines.map(({ key, bytes }) => [key, bytes]));
    const isAlike =
        before.size === memory.lines.length && memory.lines.every(({ key }) => before.has(key));
    if (!isAlike) before.delete("unplaced");
    const lines = memory.lines.map(({ key, title, bytes }) => {
        const was = before.get(key);
        return { title, bytes, change: was === undefined ? undefined : bytes - was };
    });
    if (isAlike) return lines;
    const change = lines.reduce(
        (rest, line) => rest - (line.change ?? 0),
        memory.total_bytes - earlier.total_bytes,
    );
    return [...lines, { title: "all that the two dumps split differently", change }];
}

/**
 * @param {Line} line
 * @param {number} whole
 */
function row({ title, bytes, change }, whole) {
    const cells =
        bytes === undefined
            ? [html("td"), html("td", { class: "share" })]
            : [
                  html("td", { title: exact(bytes, "bytes") }, amount(bytes, "bytes")),
                  html(
                      "td",
                      { class: "share quiet" },
                      bar(Math.max(0, bytes) / whole),
                      percent(bytes, whole),
                  ),
              ];
    const changed = change !== undefined && signed(change, "bytes");
    return html(
        "tr",
        {},
        html("td", {}, title),
        ...cells,
        html("td", { title: "Change" }, changed),
    );
}

/**
 * @param {import("heaptally/data.js").Data} data
 * @param {Memory | null} memory
 * @param {Memory | null | undefined} base Undefined when no dumps are compared.
 * @param {import("heaptally/address.js").Update} update
 */
export function drawMemory(data, memory, base, update) {
    part("memory-card").hidden = !memory;
    if (!memory) return;
    const earlier = base?.total_is_rss === memory.total_is_rss ? base : undefined;
    /** @type {Line[]} */
    const lines = earlier ? comparedLines(memory, earlier) : memory.lines;
    const total = {
        title: memory.total_is_rss ? "resident" : "held by the allocator",
        bytes: memory.total_bytes,
        change: earlier ? memory.total_bytes - earlier.total_bytes : undefined,
    };
    fill(
        part("memory"),
        [...lines.filter(({ bytes, change }) => bytes || change), total].map((line) =>
            row(line, memory.total_bytes),
        ),
    );
    paragraphs(part("memory-notes"), [
        base !== undefined && !earlier && "The other dump has no such account to compare with.",
        memory.swapped_bytes > 0 && `${amount(memory.swapped_bytes, "bytes")} is in swap.`,
        ...memory.notes.map((note) => sentence(note, data, update)),
    ]);
}
