// Whose memory it is: the amount under each value of each label. A click filters by one.
import { chosenLabels, toggleLabel } from "heaptally/address.js";
import { bar, button, find, html, part, refill } from "heaptally/dom.js";
import { amount, counted, signed } from "heaptally/format.js";
import { remembered } from "heaptally/model.js";
import { matcher } from "heaptally/patterns.js";
import { after, before, change } from "heaptally/tally.js";
import { amountTerms, terms, withTooltip } from "heaptally/tooltip.js";

/** @import { Data } from "heaptally/data.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { Selection } from "heaptally/selection.js" */

const VALUES_SHOWN = 8;
const finder = find("label-search", HTMLInputElement);

/**
 * The values of each key, the largest first. The choice of labels is left out of account, or
 * there would be no second value to choose.
 * @param {Data} data
 * @param {Selection} selection
 */
function valuesByKey(data, selection) {
    const { start, end } = selection.stacks;
    /** @type {Map<string, Map<string, number[]>>} */
    const keys = new Map();
    data.sites.labels.forEach((set, site) => {
        const tally = selection.of(site);
        if (start[site] === end[site] || (!before(tally) && !after(tally))) return;
        for (const [key, value] of data.labelSets[set]) {
            const values = keys.get(key) ?? new Map();
            if (!values.has(value)) keys.set(key, values.set(value, []));
            values.get(value).push(site);
        }
    });
    return [...keys]
        .sort(([a], [b]) => a.localeCompare(b))
        .map(([key, values]) => ({
            key,
            values: [...values]
                .map(([value, sites]) => ({ value, tally: selection.sum(Uint32Array.from(sites)) }))
                .sort((a, b) => Math.abs(change(b.tally)) - Math.abs(change(a.tally))),
        }));
}

const keysOf = remembered(valuesByKey);

export class Labels {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        this.refresh = remembered((/** @type {unknown[]} */ ..._causes) => this.draw());
        finder.addEventListener("input", () => this.draw());
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        this.refresh(model.selection);
    }

    draw() {
        const keys = keysOf(this.model.data, this.model.selection);
        const matches = matcher(finder.value, "i");
        part("labels-card").hidden = !keys.length;
        finder.hidden = !finder.value && keys.every(({ values }) => values.length <= VALUES_SHOWN);
        refill(
            part("labels"),
            keys.map(({ key, values }) => {
                const found = values.filter(({ value }) => matches(`${key}=${value}`));
                const left = found.length - VALUES_SHOWN;
                return (
                    found.length > 0 &&
                    html(
                        "div",
                        { role: "group", "aria-label": key },
                        html("h3", { class: "name" }, key),
                        ...found
                            .slice(0, VALUES_SHOWN)
                            .map(({ value, tally }) =>
                                this.choice(
                                    [key, value],
                                    tally,
                                    change(values[0].tally),
                                    values.length,
                                ),
                            ),
                        left > 0 &&
                            html("p", { class: "quiet" }, `and ${counted(left, "smaller value")}`),
                    )
                );
            }),
        );
    }

    /**
     * @param {import("heaptally/data.js").Label} label
     * @param {import("heaptally/tally.js").Tally} tally
     * @param {number} largest
     * @param {number} valueCount
     */
    choice(label, tally, largest, valueCount) {
        const { view, comparing, intervals, type } = this.model;
        const id = JSON.stringify(label);
        const isOn = chosenLabels(view.labels).some((each) => JSON.stringify(each) === id);
        const element = button(
            { "data-id": id, "aria-pressed": isOn },
            () => this.update({ labels: toggleLabel(view.labels, label) }),
            html("span", { class: "name" }, label[1]),
            bar(change(tally) / largest),
            html(
                "span",
                { class: comparing ? `trend ${intervals.trend(tally, valueCount)}` : "" },
                (comparing ? signed : amount)(change(tally), type.unit),
            ),
        );
        return withTooltip(element, () => [
            html("div", { class: "name" }, label.join("=")),
            terms(amountTerms(this.model, tally)),
        ]);
    }
}
