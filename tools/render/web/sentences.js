// The command's sentences, on the page. Where one names a flag or a command whose result is on the
// page too, it gets a link to that instead.
import { button, html, part, withCode } from "heaptally/dom.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Data } from "heaptally/data.js" */

const ON_THE_PAGE = /(`?(?:heaptally top )?--type \w+`?|`heaptally (?:info|leaks|holders)`)/;

/** @type {Record<string, string | undefined>} */
const CARDS = { info: "memory-card", leaks: "leaks-card", holders: "leaks-card" };

/**
 * @param {string} phrase It matches ON_THE_PAGE.
 * @param {Data} data
 * @param {Update} update
 */
function linkFor(phrase, data, update) {
    const [word] = /\w+(?=`?$)/.exec(phrase) ?? [""];
    /** @type {(title: string | undefined, act: () => void) => HTMLElement} */
    const link = (title, act) => button({ class: "link", "data-id": word }, act, `“${title}”`);
    const type = phrase.includes("--type") && data.types.find(({ name }) => name === word);
    if (type) return link(type.title, () => update({ type: type.name }));
    const card = Object.hasOwn(CARDS, word) && part(CARDS[word] ?? "");
    if (!card || card.hidden) return withCode(phrase);
    return link(card.querySelector("h2")?.textContent, () =>
        card.scrollIntoView({ block: "nearest" }),
    );
}

/**
 * @param {string} text
 * @param {Data} data
 * @param {Update} update
 */
export function sentence(text, data, update) {
    const pieces = text.split(ON_THE_PAGE);
    return html(
        "span",
        {},
        ...pieces.map((piece, at) => (at % 2 ? linkFor(piece, data, update) : withCode(piece))),
    );
}
