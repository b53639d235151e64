// The verdict on each row, with what a scan found of it. Only a scan can call memory lost.
import {
    button,
    html,
    nameElement,
    paragraphs,
    part,
    recycledMark,
    refill,
    withCode,
} from "heaptally/dom.js";
import { amount, counted, signed } from "heaptally/format.js";
import { exactly } from "heaptally/patterns.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Dump, LeakRow, Leaks, ScanRow } from "heaptally/data.js" */

/** @typedef {{name: string, leak?: LeakRow, scan?: ScanRow, isRecycled?: boolean}} Row It has a leak or a scan, or both. */

const FIRST_VERDICTS = 5;
const MORE_VERDICTS = 100;

/** @param {Row} row */
const isGrowing = ({ leak }) => leak?.verdict === "leak";

/**
 * What most of a row is.
 * @param {ScanRow} scan
 */
function stateOf({ lost, doubtful, held }) {
    return lost >= Math.max(doubtful, held) ? "lost" : doubtful > held ? "doubtful" : "held";
}

/**
 * @param {Row} row
 * @param {string} otherwise For a row of which nothing is lost.
 */
function badgeOf({ scan }, otherwise) {
    if (!scan?.lost) return otherwise;
    return stateOf(scan) === "lost" ? "lost" : "part lost";
}

/**
 * The command's reasons guess at a cache or a pool, which a scan may have ruled out.
 * @param {Row} row
 */
function reasonFor({ leak, scan }) {
    if (!scan || stateOf(scan) !== "lost") return leak?.reason;
    if (leak?.verdict === "steady") return "It has stopped growing, but what is lost stays lost.";
    return leak?.verdict === "leak" && "It keeps losing more.";
}

/**
 * @param {Row} row
 * @param {Update} update
 * @param {string} badge
 * @param {import("heaptally/dom.js").Child[]} details
 */
function item(row, update, badge, ...details) {
    const { name, leak, scan } = row;
    const highlight = () => {
        update({ search: exactly(name), type: leak?.type ?? "inuse_space" });
        part("flame-card").scrollIntoView({ block: "nearest" });
    };
    const size = amount(leak?.bytes ?? scan?.live ?? 0, "bytes");
    const kind = leak?.is_mapping ? " mapped" : html("span", { class: "in-use" }, " in use");
    const lost = scan && badge === "part lost" ? `${amount(scan.lost, "bytes")} lost of ` : "";
    const rate = leak && isGrowing(row) ? `, ${signed(leak.bytes_per_hour, "bytes")} an hour` : "";
    const id = `${leak?.type} ${name}`;
    return html(
        "li",
        {},
        html("span", { class: `badge ${badge}` }, badge),
        button(
            { class: "link", "data-id": id, title: "Highlight in the flame graph" },
            highlight,
            nameElement(name),
            row.isRecycled && recycledMark(),
        ),
        html("span", { class: "size" }, lost + size, kind, rate),
        ...details,
    );
}

/**
 * @param {Leaks} leaks
 * @param {Dump | undefined} scanned
 * @returns {Row[]} In the order of the verdicts, and then what only the scan has.
 */
function rowsOf(leaks, scanned) {
    const scans = new Map(scanned?.scan?.rows.map((scan) => [scan.name, scan]));
    const judged = leaks.rows.map((leak) => ({
        name: leak.name,
        leak,
        scan: leak.is_mapping ? undefined : scans.get(leak.name),
    }));
    for (const { scan } of judged) if (scan) scans.delete(scan.name);
    return [...judged, ...[...scans.values()].map((scan) => ({ name: scan.name, scan }))];
}

/**
 * @param {Row[]} rows
 * @param {Update} update
 * @param {number} count
 */
function drawVerdicts(rows, update, count) {
    refill(
        part("leaks"),
        rows.slice(0, count).map((row) => {
            const { leak, scan } = row;
            const verdict = isGrowing(row) ? "growing" : (leak?.verdict ?? "unclear");
            const reason = reasonFor(row);
            return item(
                row,
                update,
                badgeOf(row, verdict),
                scan && html("p", { class: "holder" }, scan.text),
                reason && html("p", { class: "quiet" }, reason),
            );
        }),
    );
    const more = part("more-leaks");
    more.hidden = count >= rows.length;
    more.onclick = () => drawVerdicts(rows, update, count + MORE_VERDICTS);
}

/**
 * @param {Leaks} leaks
 * @param {Dump | undefined} scanned The dump whose scan of the heap is to be shown.
 * @param {string[]} recycled
 * @param {import("heaptally/data.js").SampleType} shown
 * @param {Update} update
 */
export function drawGrowth(leaks, scanned, recycled, shown, update) {
    const rows = rowsOf(leaks, scanned).map((row) => ({
        ...row,
        isRecycled: !row.leak?.is_mapping && recycled.includes(row.name),
    }));
    /** @type {(row: Row) => number} */
    const rank = (row) => (isGrowing(row) ? 0 : row.scan?.lost ? 1 : 2);
    const pace = (/** @type {Row} */ row) => (isGrowing(row) && row.leak?.bytes_per_hour) || 0;
    rows.sort((a, b) => rank(a) - rank(b) || pace(b) - pace(a));
    drawVerdicts(rows, update, Math.max(FIRST_VERDICTS, part("leaks").childElementCount));
    part("leaks-card").hidden = !rows.length;
    part("leaks-basis").textContent = `Bytes in use, from ${counted(leaks.dump_count, "dump")}.`;
    part("leaks").classList.toggle("of-other-type", shown.name !== "inuse_space");
    paragraphs(part("leak-notes"), leaks.notes.map(withCode));
}
