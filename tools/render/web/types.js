// The choice of sample type: a button for each of the usual ones, and a menu for the rest.
import { fill, find, html } from "heaptally/dom.js";
import { remembered } from "heaptally/remembered.js";

/** @import { Data, SampleType } from "heaptally/data.js" */

const USUAL = ["inuse_space", "inuse_objects", "alloc_space", "alloc_objects", "mapped_resident"];

/**
 * The types of a heap profile beyond Go's four are offered only if they hold something.
 * @param {Data} data
 * @param {SampleType} shown
 */
function sortTypes({ types }, shown) {
    const offered = types.filter(
        (type) =>
            type === shown ||
            type.spans.site.length ||
            !["mappings", "lifetimes"].includes(type.family),
    );
    const usual = USUAL.flatMap((name) => offered.filter((type) => type.name === name));
    const others = offered.filter((type) => !usual.includes(type));
    return usual.length ? { buttons: usual, others } : { buttons: others, others: [] };
}

export const typesOffered = remembered(sortTypes);
export const typeMenu = find("other-types", HTMLSelectElement);

const fillMenu = remembered((/** @type {string} */ choices) =>
    fill(typeMenu, [
        html("option", { value: "", disabled: "" }, "More…"),
        .../** @type {string[][]} */ (JSON.parse(choices)).map(([value, title]) =>
            html("option", { value }, title),
        ),
    ]),
);

/**
 * It is filled again only when its choices change, so a new snapshot does not close it.
 * @param {SampleType[]} others
 * @param {SampleType} shown
 */
export function showTypeMenu(others, shown) {
    fillMenu(JSON.stringify(others.map(({ name, title }) => [name, title])));
    const value = others.includes(shown) ? shown.name : "";
    if (typeMenu.value !== value) typeMenu.value = value;
    typeMenu.hidden = !others.length;
    typeMenu.classList.toggle("on", Boolean(value));
}
