// The processes that the profile of a whole service was summed from. A click filters by one.
import { chosenLabels, toggleLabel } from "heaptally/address.js";
import { bar, button, html, part, refill } from "heaptally/dom.js";
import { amount, baseName, signed } from "heaptally/format.js";
import { keysOf } from "heaptally/labels.js";
import { remembered } from "heaptally/remembered.js";
import { change } from "heaptally/tally.js";

/** @import { Model } from "heaptally/model.js" */

const FIRST_ROWS = 8;

export class Processes {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        this.count = FIRST_ROWS;
        this.refresh = remembered((/** @type {unknown[]} */ ..._causes) => this.draw());
        part("more-processes").addEventListener("click", () => {
            this.count = Infinity;
            this.draw();
        });
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        this.refresh(model.selection);
    }

    /** Those of both dumps in a comparison, since one that has gone is part of the change. */
    rows() {
        const { data, dump, base, sides } = this.model;
        const gone = (sides.service?.members ?? data.dumps[base]?.members ?? []).map((each) => ({
            ...each,
            resident_bytes: 0,
        }));
        const members = new Map(
            [...gone, ...data.dumps[dump].members].map((each) => [each.pid, each]),
        );
        if (!members.size) return [];
        const pids = keysOf(this.model).find(({ key }) => key === "pid");
        const sizes = new Map(pids?.values.map(({ value, tally }) => [value, change(tally)]));
        return [...members.values()]
            .map((member) => ({ ...member, size: sizes.get(String(member.pid)) ?? 0 }))
            .sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
    }

    draw() {
        const { view, type, comparing } = this.model;
        const rows = this.rows();
        const chosen = chosenLabels(view.labels).filter(([key]) => key === "pid");
        part("processes-card").hidden = !rows.length;
        part("processes-measure").textContent = comparing ? "Change" : type.title;
        part("more-processes").hidden = rows.length <= this.count;
        refill(
            part("processes"),
            rows.slice(0, this.count).map(({ pid, program, resident_bytes, size }) => {
                const isOn = chosen.some(([, value]) => value === String(pid));
                const choose = () =>
                    this.update({ labels: toggleLabel(view.labels, ["pid", String(pid)]) });
                const name = html("span", { class: "name" }, `${baseName(program)} ${pid}`);
                return html(
                    "tr",
                    {},
                    html(
                        "td",
                        {},
                        button(
                            { class: "link", "data-id": pid, "aria-pressed": isOn },
                            choose,
                            name,
                        ),
                    ),
                    html(
                        "td",
                        { class: "share" },
                        bar(size / rows[0].size),
                        (comparing ? signed : amount)(size, type.unit),
                    ),
                    html("td", {}, resident_bytes > 0 && amount(resident_bytes, "bytes")),
                );
            }),
        );
    }
}
