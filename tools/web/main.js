// Starts the page. A change goes one way: view -> address and model -> every part draws itself.
import { viewFromAddress, viewToAddress } from "heaptally/address.js";
import { Chart } from "heaptally/chart.js";
import { Controls } from "heaptally/controls.js";
import { unpack } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { showFindings } from "heaptally/findings.js";
import { Flame } from "heaptally/flame.js";
import { Labels } from "heaptally/labels.js";
import { followServer } from "heaptally/live.js";
import { buildModel } from "heaptally/model.js";
import { showSummary } from "heaptally/summary.js";
import { Table } from "heaptally/table.js";
import { hideTooltip } from "heaptally/tooltip.js";

async function start() {
    const packed = part("data").textContent;
    let model = buildModel(await unpack(packed), viewFromAddress());
    const parts = [Controls, Chart, Table, Labels, Flame].map((Part) => new Part(model, update));

    function show(data = model.data, view = model.view) {
        model = buildModel(data, view);
        hideTooltip();
        showSummary(model);
        showFindings(model, update);
        for (const each of parts) each.show(model);
    }

    /** @type {import("heaptally/address.js").Update} */
    function update(changes, how) {
        show(model.data, { ...model.view, ...changes });
        viewToAddress(model.view, how);
    }

    part("report").hidden = false;
    show();
    part("loading").hidden = true;
    addEventListener("popstate", () => show(model.data, viewFromAddress()));
    if (model.data.live) followServer(packed, model.data.live.refresh_seconds, show);
}

start().catch((error) => {
    part("report").hidden = true;
    part("loading").textContent =
        `This report is damaged, or the browser is too old for it. ${error}`;
    throw error;
});
