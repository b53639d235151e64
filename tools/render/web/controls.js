// The buttons, boxes and shortcuts that change the view.
import { chosenLabels, toggleLabel } from "heaptally/address.js";
import { PYTHON_MODULE } from "heaptally/data.js";
import { button, find, html, onKey, paragraphs, part, refill } from "heaptally/dom.js";
import { fitHelp } from "heaptally/help.js";
import { trendTitle } from "heaptally/tooltip.js";
import { showTypeMenu, typeMenu, typesOffered } from "heaptally/types.js";

/** @import { Update, View } from "heaptally/address.js" */
/** @import { Model } from "heaptally/model.js" */

const PATTERNS = /** @type {const} */ (["search", "focus", "ignore", "hide"]);
const NO_FILTERS = { focus: "", ignore: "", hide: "", labels: "" };

/**
 * What the reader must be told of a box whose pattern has no effect.
 * @param {Model} model
 * @param {(typeof PATTERNS)[number]} name
 */
function patternNote({ view, patterns }, name) {
    const { error, frames } = patterns[name];
    const box = find(name, HTMLInputElement).ariaLabel;
    if (error) return html("span", { class: "error" }, `${box}: ${error}. It is not applied.`);
    const isIdle = name !== "search" && view[name].trim() && !frames.includes(1);
    return Boolean(isIdle) && `${box}: no function, file or module matches.`;
}

export class Controls {
    /**
     * @param {Model} model
     * @param {Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        for (const name of PATTERNS) {
            const input = find(name, HTMLInputElement);
            let edit = 1;
            input.addEventListener(
                "focus",
                (event) => (edit = performance.timeOrigin + event.timeStamp),
            );
            input.addEventListener("input", () => update({ [name]: input.value }, edit));
        }
        const clicks = {
            "reset-zoom": () => update({ zoom: "" }),
            "clear-filters": () => update(NO_FILTERS),
            lines: () => this.toggle("lines"),
            wrappers: () => this.toggle("wrappers"),
            "show-help": () => {
                fitHelp(this.model);
                find("help", HTMLDialogElement).showModal();
            },
        };
        for (const [id, act] of Object.entries(clicks)) part(id).addEventListener("click", act);
        typeMenu.addEventListener("change", () => update({ type: typeMenu.value }));
        document.addEventListener("keydown", (event) => this.press(event));
    }

    /** @param {"lines" | "wrappers"} name */
    toggle(name) {
        if (part(name).hidden) return;
        // With lines told apart the boxes are other ones, so a zoom cannot stay.
        this.update({
            [name]: this.model.view[name] ? "" : "1",
            ...(name === "lines" && { zoom: "" }),
        });
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { target } = event;
        if (!(target instanceof HTMLElement) || target.closest("dialog") || event.isComposing)
            return;
        const leave = () => target.blur();
        if (target.matches("input")) return onKey(event, { Enter: leave, Escape: leave });
        if (target.matches("select")) return onKey(event, { Escape: leave });
        const types = typesOffered(this.model.data, this.model.type).buttons.slice(0, 9);
        onKey(event, {
            ...Object.fromEntries(
                types.map(({ name }, index) => [index + 1, () => this.update({ type: name })]),
            ),
            "/": () => find("search", HTMLInputElement).select(),
            f: () => find("focus", HTMLInputElement).select(),
            g: () => part("flame").focus(),
            t: () => part("table-body").querySelector("tr")?.focus(),
            c: () => part("chart").focus(),
            b: () => this.update({ direction: this.model.bottomUp ? "" : "bottom-up", zoom: "" }),
            l: () => this.toggle("lines"),
            w: () => this.toggle("wrappers"),
            "?": () => part("show-help").click(),
            Escape: () => this.update({ zoom: "" }),
        });
    }

    /**
     * Fills a group of buttons, of which one is pressed.
     * @param {string} id
     * @param {[title: string, isOn: boolean, changes: Partial<View>][]} choices
     */
    choices(id, choices) {
        refill(
            part(id),
            choices.map(([title, isOn, changes]) =>
                button(
                    { "data-id": title, "aria-pressed": isOn },
                    () => isOn || this.update(changes),
                    title,
                ),
            ),
        );
    }

    /** @param {Model} model */
    show(model) {
        const { view, data, bottomUp } = (this.model = model);
        for (const name of PATTERNS) {
            const input = find(name, HTMLInputElement);
            if (input.value !== view[name]) input.value = view[name];
            input.ariaInvalid = String(Boolean(model.patterns[name].error));
        }
        paragraphs(
            part("pattern-notes"),
            PATTERNS.map((name) => patternNote(model, name)),
        );
        const types = typesOffered(data, model.type);
        showTypeMenu(types.others, model.type);
        this.choices(
            "types",
            types.buttons.map(({ name, title }) => [
                title,
                name === model.type.name,
                { type: name },
            ]),
        );
        part("types").hidden = data.types.length < 2;
        this.choices("directions", [
            ["Top-down", !bottomUp, { direction: "", zoom: "" }],
            ["Bottom-up", bottomUp, { direction: "bottom-up", zoom: "" }],
        ]);
        this.choices("widths", [
            ["Width by size", view.width !== "change", { width: "" }],
            ["By change", view.width === "change", { width: "change" }],
        ]);
        part("widths").hidden = !model.comparing;
        part("key-trends").hidden = !model.comparing;
        for (const trend of /** @type {const} */ (["grew", "shrank"]))
            part(`key-${trend}`).textContent = trendTitle(model, trend).toLowerCase();
        part("key-python").hidden = !data.texts.includes(PYTHON_MODULE);
        part("key-modules").hidden = model.comparing;
        part("lines").hidden = !data.frames.line.some(Boolean);
        part("lines").ariaPressed = String(view.lines === "1");
        part("wrappers").hidden = !data.hasWrappers;
        part("wrappers").ariaPressed = String(view.wrappers === "1");
        part("clear-filters").hidden = !(view.focus || view.ignore || view.hide || view.labels);
        refill(
            part("chosen-labels"),
            chosenLabels(view.labels).map((label) =>
                button(
                    {
                        class: "chip",
                        "data-id": label.join("="),
                        title: "Stop filtering by this label",
                    },
                    () => this.update({ labels: toggleLabel(view.labels, label) }),
                    html("span", { class: "name" }, label.join("=")),
                ),
            ),
        );
    }
}
