// The chart of the heap over time, on which one picks a moment, or two to compare.
import { findBands } from "heaptally/bands.js";
import { chartShapes, hoverShape, pickShapes, positions } from "heaptally/chart_draw.js";
import { dumpId, dumpIndex } from "heaptally/data.js";
import { button, fill, find, html, nameElement, onKey, part, refill } from "heaptally/dom.js";
import { amount, baseName, moment } from "heaptally/format.js";
import { exactly } from "heaptally/patterns.js";
import { remembered } from "heaptally/remembered.js";
import { hideTooltip, showTooltip, terms } from "heaptally/tooltip.js";

/** @import { Band } from "heaptally/bands.js" */
/** @import { Model } from "heaptally/model.js" */

const chart = part("chart");
const dumpMenu = find("dump", HTMLSelectElement);
const baseMenu = find("base", HTMLSelectElement);
const layer = (/** @type {string} */ name) => find(`chart-${name}`, SVGElement);
const bandsOf = remembered(findBands);

const LATEST = "latest";

/**
 * Changes a menu's options in place, so that a new snapshot does not disturb one that is open.
 * @param {HTMLSelectElement} menu
 * @param {{id: string, value: string | number, text: string}[]} choices
 */
function setOptions(menu, choices) {
    const ids = new Set(choices.map(({ id }) => id));
    for (const option of [...menu.options]) if (!ids.has(option.dataset.id ?? "")) option.remove();
    choices.forEach(({ id, value, text }, index) => {
        if (menu.options[index]?.dataset.id !== id)
            menu.add(html("option", { "data-id": id }), index);
        menu.options[index].value = String(value);
        if (menu.options[index].text !== text) menu.options[index].text = text;
    });
    menu.length = choices.length;
}

const fillMenus = remembered(
    (/** @type {Model["data"]} */ data, /** @type {Model["runs"]} */ runs) => {
        const needsNames = runs.length > 1 || !runs[0].isTimed;
        const dumps = data.dumps.map(({ name, time_ms }, index) => {
            const words = [
                !data.live && index + 1,
                time_ms && data.when(time_ms),
                needsNames && baseName(name),
            ];
            return {
                id: dumpId(data, index),
                value: index,
                text: words.filter(Boolean).join(" · ") || "no time",
            };
        });
        setOptions(
            dumpMenu,
            data.live ? [...dumps, { id: LATEST, value: LATEST, text: "the latest" }] : dumps,
        );
        setOptions(baseMenu, [{ id: "", value: -1, text: "nothing" }, ...dumps]);
    },
);

/** @param {Band} band */
function bandTitle({ title, colour }) {
    return [html("span", { class: `swatch ${colour}` }), nameElement(title ?? "all others")];
}

export class Chart {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        /** The dump on which a drag began, or -1. */
        this.dragged = -1;
        this.drawBands = remembered((/** @type {unknown[]} */ ..._causes) =>
            fill(layer("bands"), chartShapes(this.model, this.bands(), chart.clientWidth)),
        );

        chart.addEventListener("pointerdown", (event) => this.beginDrag(event));
        chart.addEventListener("pointermove", (event) => this.point(event));
        chart.addEventListener("pointerup", (event) => this.endDrag(event));
        chart.addEventListener("pointercancel", () => this.endDrag());
        chart.addEventListener("pointerleave", () => {
            fill(layer("hover"), []);
            hideTooltip();
        });
        chart.addEventListener("keydown", (event) => this.press(event));
        for (const menu of [dumpMenu, baseMenu])
            menu.addEventListener("change", () =>
                this.pick(
                    dumpMenu.value === LATEST ? -1 : Number(dumpMenu.value),
                    Number(baseMenu.value),
                ),
            );
        new ResizeObserver(() => this.draw()).observe(chart);
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        part("chart-card").hidden = model.data.dumps.length < 2;
        this.draw();
    }

    bands() {
        const { data, type, selection, shown } = this.model;
        return bandsOf(data, type, selection.stacks, shown);
    }

    xs() {
        return positions(this.model, chart.clientWidth);
    }

    draw() {
        const { data, dump, base, type, view, runs } = this.model;
        if (data.dumps.length < 2) return;
        this.drawBands(this.bands(), chart.clientWidth);
        fill(layer("picks"), pickShapes(this.xs(), dump, base));
        fillMenus(data, runs);
        const chosen = [
            data.live && dumpIndex(data, view.dump) < 0 ? LATEST : String(dump),
            String(base),
        ];
        [dumpMenu, baseMenu].forEach(
            (menu, at) => menu.value === chosen[at] || (menu.value = chosen[at]),
        );
        chart.ariaValueMax = String(data.dumps.length);
        chart.ariaValueNow = String(dump + 1);
        refill(
            part("chart-legend"),
            this.bands().list.map((band) => {
                const search = band.title === undefined ? "" : exactly(band.title);
                const isOn = Boolean(search) && search === view.search;
                return button(
                    { "data-id": search || "others", title: band.title, "aria-pressed": isOn },
                    () => this.update({ search: isOn ? "" : search }),
                    ...bandTitle(band),
                    html("span", {}, amount(band.values[dump], type.unit)),
                );
            }),
        );
    }

    /**
     * A live page follows the latest dump while its address names none, so there a dump that has
     * been picked is always named.
     * @param {number} dump -1 to follow the latest
     * @param {number} base
     */
    pick(dump, base) {
        const { data } = this.model;
        const isDefault = dump < 0 || (!data.live && dump === data.default_dump);
        this.update({
            dump: isDefault ? "" : dumpId(data, dump),
            base: base < 0 || base === dump ? "" : dumpId(data, base),
        });
    }

    /** @param {MouseEvent} event */
    dumpAt(event) {
        const x = event.clientX - chart.getBoundingClientRect().left;
        const distances = this.xs().map((each) => Math.abs(each - x));
        return distances.indexOf(Math.min(...distances));
    }

    /** @param {PointerEvent} event */
    beginDrag(event) {
        if (event.button) return;
        this.dragged = event.shiftKey ? this.model.dump : this.dumpAt(event);
        chart.setPointerCapture(event.pointerId);
    }

    /** @param {PointerEvent} [event] Left out when the drag is given up. */
    endDrag(event) {
        const from = this.dragged;
        this.dragged = -1;
        if (!event || from < 0) return this.draw();
        const to = this.dumpAt(event);
        this.pick(Math.max(from, to), Math.min(from, to));
    }

    /** @param {PointerEvent} event */
    point(event) {
        const {
            data,
            type: { unit },
        } = this.model;
        const [index, xs, { list: bands, totals }] = [this.dumpAt(event), this.xs(), this.bands()];
        const { name, time_ms } = data.dumps[index];
        fill(layer("hover"), [hoverShape(xs[index])]);
        if (xs[this.dragged]) fill(layer("picks"), pickShapes(xs, index, this.dragged));
        showTooltip(event.clientX, event.clientY, [
            html("b", {}, time_ms ? moment(time_ms) : `Dump ${index + 1}`),
            html("div", { class: "quiet where" }, name),
            html(
                "div",
                { class: "bands" },
                terms([
                    ...bands.map((band) => [
                        html("span", {}, ...bandTitle(band)),
                        amount(band.values[index], unit),
                    ]),
                    ["Total", html("b", {}, amount(totals[index], unit))],
                ]),
            ),
        ]);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { data, dump, base } = this.model;
        const last = data.dumps.length - 1;
        // With Shift the base stays, or is dropped where the pick was, as in selecting text.
        const move = (/** @type {number} */ to) => () =>
            this.pick(
                Math.max(0, Math.min(last, to)),
                !event.shiftKey ? -1 : base < 0 ? dump : base,
            );
        onKey(event, {
            ArrowLeft: move(dump - 1),
            ArrowRight: move(dump + 1),
            Home: move(0),
            End: move(last),
            Escape: () => this.update({ base: "" }),
        });
    }
}
