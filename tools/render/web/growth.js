// What grows, whether it is lost or held, and by whom: the first few rows at the top of the page,
// and every verdict further down. Only a scan of the heap can call memory lost.
import { button, html, nameElement, paragraphs, part, refill, withCode } from "heaptally/dom.js";
import { amount, clock, counted, signed } from "heaptally/format.js";
import { exactly } from "heaptally/patterns.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Dump, LeakRow, Leaks, ScanRow } from "heaptally/data.js" */

/** @typedef {{name: string, leak?: LeakRow, scan?: ScanRow}} Row At least one of the two. */

const ANSWER_ROWS = 3;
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
    const size =
        amount(leak?.bytes ?? scan?.live ?? 0, "bytes") + (leak?.is_mapping ? " mapped" : "");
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
        ),
        html("span", { class: "size" }, size + rate),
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

/** @param {Dump | undefined} scanned */
function scanSummary(scanned) {
    if (!scanned?.scan)
        return withCode("Lost, or held by something? `heaptally dump PID --holders` tells.");
    const { scan, time_ms } = scanned;
    const states = /** @type {const} */ (["lost", "doubtful", "held"]);
    const amounts = states.map((state) => `${amount(scan[state], "bytes")} ${state}`);
    return `Scanned${time_ms ? ` at ${clock(time_ms)}` : ""}: ${amounts.join(", ")}.`;
}

/**
 * @param {Row[]} rows
 * @param {Dump | undefined} scanned
 * @param {Update} update
 */
function drawAnswer(rows, scanned, update) {
    /** @type {(row: Row) => number} */
    const atStake = (row) => (isGrowing(row) ? row.leak?.bytes : row.scan?.lost) ?? 0;
    const urgent = rows.filter(atStake);
    const shown = (urgent.length ? urgent : rows.filter(({ scan }) => scan))
        .sort((a, b) => atStake(b) - atStake(a) || (b.scan?.live ?? 0) - (a.scan?.live ?? 0))
        .slice(0, ANSWER_ROWS);
    part("answer-card").hidden = !shown.length;
    part("answer-title").textContent = shown.some(isGrowing)
        ? "What grows"
        : urgent.length
          ? "What is lost"
          : "Who holds it";
    refill(part("answer-basis"), [scanSummary(scanned)]);
    const more = part("answer-more");
    more.hidden = urgent.length <= shown.length;
    more.textContent = `${urgent.length - shown.length} more`;
    more.onclick = () => part("leaks-card").scrollIntoView({ block: "nearest" });
    refill(
        part("answer"),
        shown.map((row) => {
            const holder = html("span", { class: "holder" }, row.scan?.text);
            return item(row, update, row.scan ? stateOf(row.scan) : "growing", holder);
        }),
    );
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
            const badge = scan && stateOf(scan) === "lost" ? "lost" : verdict;
            return item(
                row,
                update,
                badge,
                scan && html("p", { class: "holder" }, scan.text),
                leak && html("p", { class: "quiet" }, leak.reason),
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
 * @param {Update} update
 */
export function drawGrowth(leaks, scanned, update) {
    const rows = rowsOf(leaks, scanned);
    drawAnswer(rows, scanned, update);
    /** @type {(row: Row) => number} */
    const rank = (row) => (isGrowing(row) ? 0 : row.scan?.lost ? 1 : 2);
    const pace = (/** @type {Row} */ row) => (isGrowing(row) && row.leak?.bytes_per_hour) || 0;
    rows.sort((a, b) => rank(a) - rank(b) || pace(b) - pace(a));
    drawVerdicts(rows, update, Math.max(FIRST_VERDICTS, part("leaks").childElementCount));
    part("leaks-card").hidden = !rows.length;
    part("leaks-basis").textContent = `From ${counted(leaks.dump_count, "dump")}.`;
    paragraphs(part("leak-notes"), leaks.notes.map(withCode));
}
