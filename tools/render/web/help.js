// The help, which speaks only of what this page has.
import { part } from "heaptally/dom.js";

/**
 * An element of the help with `data-if` is shown only while the part of that name can be seen.
 * @param {import("heaptally/model.js").Model} model
 */
export function fitHelp({ type, intervals }) {
    for (const element of part("help").querySelectorAll("[data-if]"))
        if (element instanceof HTMLElement)
            element.hidden = !part(element.dataset.if ?? "").checkVisibility();
    part("help-intervals").hidden = !intervals.areKnown;
    part("help-measure").textContent = `“${type.title}”`;
    part("help-type-keys").textContent = String(Math.min(9, part("types").childElementCount));
}
