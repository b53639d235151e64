// The view: all that the reader has chosen. It lives in the address, so a link shares it.

/**
 * @typedef {object} View
 * @property {string} type A sample type's name; empty for the profile's default.
 * @property {string} dump The dump shown; empty for the latest.
 * @property {string} base The dump that it is compared with, if any.
 * @property {string} direction "bottom-up", or empty for top-down.
 * @property {string} width "change" sizes a comparison's boxes by how much they changed.
 * @property {string} zoom A box's address, from tree.js.
 * @property {string} search
 * @property {string} focus
 * @property {string} ignore
 * @property {string} hide
 * @property {string} labels Chosen labels, as JSON: [[key, value], ...].
 * @property {string} lines "1" tells a function's source lines apart.
 * @property {string} wrappers "1" keeps the frames at a stack's leaf that rows pass over.
 * @property {string} sort A column of the table, with "-" in front for the reverse order.
 */

/**
 * Changes the view, and adds a step to the browser's history. Changes with the same `edit`, such as
 * the letters of one word, are one step.
 * @typedef {(changes: Partial<View>, edit?: number) => void} Update
 */

/** @type {Readonly<View>} */
const DEFAULT_VIEW = {
    type: "",
    dump: "",
    base: "",
    direction: "",
    width: "",
    zoom: "",
    search: "",
    focus: "",
    ignore: "",
    hide: "",
    labels: "",
    lines: "",
    wrappers: "",
    sort: "",
};

/** @returns {View} */
export function viewFromAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.keys(DEFAULT_VIEW).map((key) => [key, given.get(key) ?? ""]);
    return { ...DEFAULT_VIEW, ...Object.fromEntries(entries) };
}

/**
 * @param {View} view
 * @param {number} [edit]
 */
export function viewToAddress(view, edit) {
    // Only the fragment is given, since `location` lacks the name and password of the address.
    const fragment = `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
    if (fragment === (location.hash || "#")) return;
    if (edit && history.state === edit) history.replaceState(edit, "", fragment);
    else history.pushState(edit ?? null, "", fragment);
}

/**
 * The labels that a view has chosen. An address that was cut or mistyped chooses none.
 * @param {string} labels
 * @returns {import("heaptally/data.js").Label[]}
 */
export function chosenLabels(labels) {
    try {
        const pairs = /** @type {unknown[][]} */ (JSON.parse(labels));
        return pairs.map(([key, value]) => [String(key), String(value)]);
    } catch {
        return [];
    }
}

/**
 * @param {string} labels
 * @param {import("heaptally/data.js").Label} label
 * @returns {string} `labels` with `label` taken out, or put in if it was not there
 */
export function toggleLabel(labels, label) {
    const before = chosenLabels(labels);
    const others = before.filter(([key, value]) => key !== label[0] || value !== label[1]);
    const after = others.length < before.length ? others : [...before, label];
    return after.length ? JSON.stringify(after) : "";
}
