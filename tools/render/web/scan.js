// How to learn whether memory is lost or held: a button that has the server scan the heap or, where
// there can be none, the command to run.
import { fact } from "heaptally/data.js";
import { button, html, part, refill, withCode } from "heaptally/dom.js";
import { amount } from "heaptally/format.js";

/** @import { Model } from "heaptally/model.js" */

const PROGRESS_MS = 300;

/** @param {"GET" | "POST"} method */
async function ask(method) {
    // Unlike the document's own address, this one has no name and password in it.
    const response = await fetch(new URL("scan", location.origin + location.pathname), { method });
    const text = await response.text();
    if (!response.ok) throw new Error(text.trim());
    return text;
}

/** @param {Model} model */
function scanSummary({ data, scanned }) {
    if (!scanned?.scan) return "";
    const { scan, time_ms } = scanned;
    const states = /** @type {const} */ (["lost", "doubtful", "held"]);
    const amounts = states.map((state) => `${amount(scan[state], "bytes")} ${state}`);
    return `Scanned${time_ms ? ` at ${data.when(time_ms)}` : ""}: ${amounts.join(", ")}.`;
}

/** @param {Model} model */
function isRunningHere({ data: { live, dumps }, dump }) {
    return live?.source === "running" && dumps[dump].series === dumps.at(-1)?.series;
}

/** @param {Model} model */
function commandHint(model) {
    const { data, dump, runs } = model;
    const shown = data.dumps[dump];
    const pid = isRunningHere(model)
        ? data.live?.pid
        : (shown.members[0]?.pid ?? fact(shown, "pid"));
    if (!/^\d+$/.test(String(pid)) || !fact(shown, "run")) return "";
    if (runs.find(({ last }) => dump <= last)?.hasEnded)
        return "Lost or held? Only a running process, or its core dump, can tell.";
    return isRunningHere(model)
        ? `Lost or held? Run \`heaptally why ${pid}\`, or serve with \`--allow-rate\` to scan here.`
        : `Lost or held? While it runs, \`heaptally why ${pid}\` tells.`;
}

export class Scan {
    /**
     * @param {Model} model
     * @param {() => void} fetchResult
     */
    constructor(model, fetchResult) {
        this.model = model;
        this.fetchResult = fetchResult;
        this.isRunning = false;
        this.status = "";
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        const { data, scanned } = model;
        const canScan = isRunningHere(model) && data.live?.allows_scan;
        const attributes = { "data-id": "scan", disabled: this.isRunning || undefined };
        const title = scanned ? "Scan again" : "Lost or held? Scan the heap";
        refill(part("scan"), [
            html("span", { class: "quiet" }, scanSummary(model)),
            canScan && button(attributes, () => this.run(), title),
            !canScan && !scanned && html("span", { class: "quiet" }, withCode(commandHint(model))),
        ]);
        part("scan-status").textContent = this.status;
    }

    /** @param {string} status */
    report(status) {
        this.status = status;
        this.show(this.model);
    }

    async run() {
        this.isRunning = true;
        this.report("Scanning…");
        const watch = setInterval(async () => {
            const progress = await ask("GET").catch(() => "");
            if (progress && this.isRunning) this.report(`Scanning: ${progress}`);
        }, PROGRESS_MS);
        const outcome = await ask("POST").then(
            () => "",
            (error) => `The scan failed: ${error.message}`,
        );
        clearInterval(watch);
        this.isRunning = false;
        this.report(outcome);
        if (!outcome) this.fetchResult();
    }
}
