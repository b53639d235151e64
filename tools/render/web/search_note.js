// Beside the search box: how much has matched, and the way to what cannot be seen.
import { button, html, part, refill } from "heaptally/dom.js";
import { amount, percent, signed } from "heaptally/format.js";
import { after, change } from "heaptally/tally.js";

/** @import { Model } from "heaptally/model.js" */
/** @import { TreeNode } from "heaptally/tree.js" */

/** @param {Model} model */
function matchedText({ matches, selection, comparing, isFiltered, type: { unit } }) {
    if (!matches) return "";
    if (!matches.sites.length)
        return matches.isAnyAtAll && isFiltered ? "No match in what the filters keep" : "No match";
    const share = percent(after(matches.total), after(selection.total));
    return `${share} matched · ${(comparing ? signed : amount)(change(matches.total), unit)}`;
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
        matches && update({ zoom: tree.addressOf(tree.heaviestOf(matches.sites, matches.places)) });
    part("matched").textContent = matchedText(model);
    refill(part("search-note"), [
        isAnyOutside && html("span", { class: "quiet" }, "Also outside the zoom."),
        matches?.isAnyFolded && link("Show it in Wrappers", () => update({ wrappers: "1" })),
        Boolean(matches?.sites.length) && link("Go to the largest", goToLargest),
    ]);
}
