// Starts the page. A change goes one way: view -> address and model -> every part draws itself.
import { viewFromAddress, viewToAddress } from "heaptally/address.js";
import { Chart } from "heaptally/chart.js";
import { Controls } from "heaptally/controls.js";
import { openData, unpack } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { showFindings } from "heaptally/findings.js";
import { Flame } from "heaptally/flame.js";
import { Labels } from "heaptally/labels.js";
import { Live } from "heaptally/live.js";
import { buildModel } from "heaptally/model.js";
import { Processes } from "heaptally/processes.js";
import { Scan } from "heaptally/scan.js";
import { showSummary } from "heaptally/summary.js";
import { Table } from "heaptally/table.js";
import { hideTooltip, keepingTooltip } from "heaptally/tooltip.js";
import { showWarnings } from "heaptally/warnings.js";

async function start() {
    let model = buildModel(openData(await unpack(part("data").textContent)), viewFromAddress());
    /** @type {{show: (drawn: typeof model) => void}[]} */
    const parts = [Controls, Chart, Table, Processes, Labels, Flame].map(
        (Part) => new Part(model, update),
    );
    const live = model.data.live && new Live(model, update, take);
    parts.push(new Scan(model, () => live?.fetchNow()), ...(live ? [live] : []));

    function show(data = model.data, view = model.view) {
        model = buildModel(data, view);
        hideTooltip();
        showSummary(model);
        showFindings(model, update);
        showWarnings(model, update);
        for (const each of parts) each.show(model);
    }

    /** @type {import("heaptally/address.js").Update} */
    function update(changes, edit) {
        show(model.data, { ...model.view, ...changes });
        viewToAddress(model.view, edit);
    }

    /** @param {import("heaptally/data.js").Data} data */
    function take(data) {
        keepingTooltip(() => show(data));
    }

    part("report").hidden = false;
    show();
    part("loading").hidden = true;
    addEventListener("popstate", () => show(model.data, viewFromAddress()));
}

start().catch((error) => {
    part("report").hidden = true;
    part("loading").textContent =
        `This report is damaged, or the browser is too old for it. ${error}`;
    throw error;
});
