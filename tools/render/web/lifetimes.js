// How long each function's objects live, and how large they are.
import { button, html, nameElement, paragraphs, part, refill } from "heaptally/dom.js";
import { amount, percent } from "heaptally/format.js";
import { exactly } from "heaptally/patterns.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { LifetimeRow, Lifetimes } from "heaptally/data.js" */

const FIRST_ROWS = 5;

/**
 * @param {LifetimeRow} row
 * @param {Update} update
 */
function rowElement(row, update) {
    const { name, allocations, temporary_share, median_ns, smallest, largest } = row;
    const mark = row.has_few_samples ? "~" : "";
    const highlight = () => {
        update({ search: exactly(name), type: "alloc_objects" });
        part("flame-card").scrollIntoView({ block: "nearest" });
    };
    const cells = [
        amount(allocations, "count"),
        mark + percent(temporary_share, 1),
        mark + (median_ns === null ? "still live" : amount(median_ns, "nanoseconds")),
        [...new Set([smallest, largest].map((size) => amount(size, "bytes")))].join(" to "),
    ];
    return html(
        "tr",
        {},
        html("td", {}, button({ class: "link", "data-id": name }, highlight, nameElement(name))),
        ...cells.map((text) => html("td", {}, text)),
    );
}

/**
 * @param {import("heaptally/data.js").Data} data
 * @param {Lifetimes | null} lifetimes
 * @param {Update} update
 */
export function drawLifetimes(data, lifetimes, update) {
    part("lifetimes-card").hidden = !lifetimes?.rows.length;
    if (!lifetimes) return;
    const { rows, time_ms } = lifetimes;
    const more = part("more-lifetimes");
    const list = (/** @type {number} */ count) => {
        refill(
            part("lifetimes"),
            rows.slice(0, count).map((row) => rowElement(row, update)),
        );
        more.hidden = count >= rows.length;
        paragraphs(part("lifetime-notes"), [
            rows.slice(0, count).some((row) => row.has_few_samples) &&
                "~ rests on few samples; a finer rate gives more.",
        ]);
    };
    more.onclick = () => list(rows.length);
    list(Math.max(FIRST_ROWS, part("lifetimes").childElementCount));
    part("lifetimes-basis").textContent =
        `The functions that had allocated most often${time_ms ? `, by ${data.when(time_ms)}` : ""}.`;
}
