// Builds elements. Strings only ever become text nodes, so a name can never be taken for markup.
import { splitTitle } from "heaptally/format.js";

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 * @returns {E}
 */
export function fill(element, children) {
    const fragment = document.createDocumentFragment();
    for (const child of children) if (child) fragment.append(child);
    element.replaceChildren(fragment);
    return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @returns {E}
 */
function withAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes))
        if (value !== undefined) element.setAttribute(name, String(value));
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function html(tag, attributes = {}, ...children) {
    return fill(withAttributes(document.createElement(tag), attributes), children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return fill(withAttributes(element, attributes), children);
}

/**
 * @param {Attributes} attributes
 * @param {() => void} act
 * @param {...Child} children
 */
export function button(attributes, act, ...children) {
    const element = html("button", { type: "button", ...attributes }, ...children);
    element.addEventListener("click", (event) => {
        event.stopPropagation();
        act();
    });
    return element;
}

/**
 * A sentence of the command's, which puts what is to be typed between backticks.
 * @param {string} sentence
 */
export function withCode(sentence) {
    const pieces = sentence.split(/`([^`]+)`/);
    return html(
        "span",
        {},
        ...pieces.map((piece, at) => (at % 2 ? html("code", {}, piece) : piece)),
    );
}

/**
 * Fills an element with a paragraph for each sentence.
 * @param {HTMLElement} element
 * @param {Child[]} sentences
 */
export function paragraphs(element, sentences) {
    fill(
        element,
        sentences.map((sentence) => sentence && html("p", {}, sentence)),
    );
}

/**
 * A function's name. When there is too little room, its file and line go first. Then one with
 * packages or namespaces loses its start, since the end is what tells it from its neighbours.
 * @param {string} title
 */
export function nameElement(title) {
    const [name, line] = splitTitle(title);
    const kind = /::|[./]/.test(name) ? "qualified" : "";
    const text = html("bdi", { dir: "ltr" }, name);
    if (!line) return html("span", { class: `name ${kind}` }, text);
    return html(
        "span",
        { class: "name" },
        html("span", { class: `before-line ${kind}` }, text),
        line,
    );
}

export function recycledMark() {
    const title =
        "Mostly dicts, lists, tuples or numbers, which Python recycles. The line made them first, " +
        "and other code may be using them now. Trust the holder.";
    return html("span", { class: "recycled quiet", title }, " (recycled)");
}

/**
 * A horizontal bar, filled to a share of its width.
 * @param {number} share
 */
export function bar(share) {
    const filled = html("span");
    filled.style.width = `${Math.min(100, Math.abs(share) * 100 || 0)}%`;
    return html("span", { class: "bar", "aria-hidden": true }, filled);
}

/**
 * An element of page.html.
 * @template {Element} E
 * @param {string} id
 * @param {new () => E} kind
 * @returns {E}
 */
export function find(id, kind) {
    const element = document.getElementById(id);
    if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
    return element;
}

/** @param {string} id */
export function part(id) {
    return find(id, HTMLElement);
}

/**
 * Like fill, but the keyboard's focus stays on the element with the same `data-id` or, if that has
 * gone, on the one that takes its place.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function refill(element, children) {
    const candidates = () =>
        [...element.querySelectorAll("[data-id]")].filter((each) => each instanceof HTMLElement);
    const index = candidates().findIndex((each) => each.contains(document.activeElement));
    const id = candidates()[index]?.dataset.id;
    fill(element, children);
    if (index < 0) return;
    const now = candidates();
    const heir = now.find((each) => each.dataset.id === id) ?? now[index] ?? now[now.length - 1];
    heir?.focus({ preventScroll: true });
}

/**
 * Runs the action that belongs to a key, unless the browser's own shortcuts may be meant.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
export function onKey(event, actions) {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
}
