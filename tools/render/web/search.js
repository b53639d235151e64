// What a search finds, also where the view does not draw it.
import { namesALine, readPattern } from "heaptally/patterns.js";
import { anyMarked, findPlaces } from "heaptally/stacks.js";

/** @import { Data } from "heaptally/data.js" */
/** @import { Selection } from "heaptally/selection.js" */
/** @import { Filter, Places } from "heaptally/stacks.js" */

/**
 * @typedef {object} Search
 * @property {string} error
 * @property {Uint8Array | undefined} places Marks those that match. Undefined if nothing is sought.
 * @property {Uint8Array} frames Likewise. One line may match, and not its whole function.
 */

/**
 * @param {Data} data
 * @param {Places} places
 * @param {string} text
 * @returns {Search}
 */
export function readSearch(data, places, text) {
    const sought = namesALine(text) ? findPlaces(data, true) : places;
    const titles = text ? sought.list.map(({ title }) => title) : [];
    const { expression, error, matches } = readPattern(text, titles, true);
    const isMatch = sought.list.map(({ name, title }) => matches(name) || matches(title));
    const frames = Uint8Array.from(sought.ofFrame, (place) => Number(isMatch[place]));
    const marks = new Uint8Array(places.list.length);
    places.ofFrame.forEach((place, frame) => (marks[place] |= frames[frame]));
    return { error, places: expression ? marks : undefined, frames };
}

/**
 * The sites whose stacks hold a match, drawn or folded away. A frame that is hidden is no match.
 * @param {Data} data
 * @param {Selection} selection
 * @param {Search} search
 * @param {Filter} hide
 */
export function findMatches(data, selection, search, hide) {
    if (!search.places) return undefined;
    const { path, start, end, wholeEnd } = selection.stacks;
    const frames = search.frames.map((mark, frame) => Number(mark && !hide.frames[frame]));
    const holds = (/** @type {Uint8Array} */ marks, /** @type {number} */ site) =>
        anyMarked(marks, data.stacks.frames, start[site], wholeEnd[site]);
    const { places } = search;
    const isInSite = (/** @type {number} */ site) => holds(search.frames, site);
    const sites = selection.sites.filter((site) => holds(frames, site));
    const isSite = new Uint8Array(start.length);
    for (const site of sites) isSite[site] = 1;
    return {
        places,
        sites,
        isSite,
        total: selection.sum(sites),
        isAnyFolded: sites.some((site) => !anyMarked(places, path, start[site], end[site])),
        /** If nothing that is shown matches: the types in which something does, in any dump. */
        elsewhere:
            sites.length || !search.frames.includes(1)
                ? []
                : data.types.filter(({ spans }) => spans.site.some(isInSite)),
    };
}
