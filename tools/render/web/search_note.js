// Beside the search box: how much has matched, and the way to what cannot be seen.
import { button, html, part, refill } from "heaptally/dom.js";
import { amount, percent, signed } from "heaptally/format.js";
import { after, change } from "heaptally/tally.js";

/** @import { Model } from "heaptally/model.js" */
/** @import { TreeNode } from "heaptally/tree.js" */

/** @param {Model} model */
function unmatchedText({ matches, isFiltered, type }) {
    if (!matches?.elsewhere.length) return "No match";
    if (!matches.elsewhere.includes(type)) return `No match in “${type.title}”`;
    return isFiltered
        ? "No match in what the filters keep"
        : "No match at this moment, but at others";
}

/** @param {Model} model */
function matchedText(model) {
    const { matches, selection, comparing, type } = model;
    if (!matches) return "";
    if (!matches.sites.length) return unmatchedText(model);
    const share = percent(after(matches.total), after(selection.total));
    return `${share} matched · ${(comparing ? signed : amount)(change(matches.total), type.unit)}`;
}

/**
 * @param {Model} model
 * @param {TreeNode} zoomed
 * @param {import("heaptally/address.js").Update} update
 */
export function showSearchNote(model, zoomed, update) {
    const { matches, tree } = model;
    const inZoom = tree.sites.subarray(zoomed.from, zoomed.to);
    const isAnyOutside =
        matches && inZoom.filter((site) => matches.isSite[site]).length < matches.sites.length;
    /** @type {(title: string, act: () => void) => HTMLElement} */
    const link = (title, act) => button({ class: "link", "data-id": title }, act, title);
    const goToLargest = () =>
        matches && update({ zoom: tree.addressOf(tree.widestOf(matches.sites, matches.places)) });
    const others = matches && !matches.elsewhere.includes(model.type) ? matches.elsewhere : [];
    const other = others.find(({ unit }) => unit === model.type.unit) ?? others.at(0);
    part("matched").textContent = matchedText(model);
    refill(part("search-note"), [
        isAnyOutside && html("span", { class: "quiet" }, "Also outside the zoom."),
        matches?.isAnyFolded && link("Show it in Wrappers", () => update({ wrappers: "1" })),
        other && link(`Show it in “${other.title}”`, () => update({ type: other.name })),
        Boolean(matches?.sites.length) && link("Go to the largest", goToLargest),
    ]);
}
