// From the data and the view to all that the parts of the page draw. Each step remembers its last
// result, so a zoom or a search does not repeat the work that comes before it.
import { chosenLabels } from "heaptally/address.js";
import { SCAN_KEYS, dumpIndex } from "heaptally/data.js";
import { remembered } from "heaptally/remembered.js";
import { findRuns } from "heaptally/runs.js";
import { findMatches, readSearch } from "heaptally/search.js";
import { Selection, movesWithinRows, sitesShown, tallySites } from "heaptally/selection.js";
import { findSides } from "heaptally/sides.js";
import { findPlaces, readFilter, shapeStacks } from "heaptally/stacks.js";
import { Intervals } from "heaptally/statistics.js";
import { after, before } from "heaptally/tally.js";
import { Tree } from "heaptally/tree.js";

/** @typedef {ReturnType<typeof buildModel>} Model */

/**
 * @template {unknown[]} Arguments
 * @template Instance
 * @param {new (...given: Arguments) => Instance} Class
 */
function rememberedNew(Class) {
    return remembered((/** @type {Arguments} */ ...given) => new Class(...given));
}

/** @param {Selection} selection */
function tabulate(selection) {
    const rows = selection.byPlace();
    return { rows, leafCount: rows.filter(({ self }) => before(self) || after(self)).length };
}

/**
 * The dump itself if its heap was scanned, or else the latest of its process that was.
 * @param {import("heaptally/data.js").Data} data
 * @param {import("heaptally/runs.js").Run[]} runs
 * @param {number} dump
 */
function scanFor({ dumps }, runs, dump) {
    const run = runs.find(({ last }) => dump <= last);
    const own = run ? dumps.slice(run.first, run.last + 1) : [];
    return [...own, dumps[dump]].findLast(({ scan }) => scan);
}

/**
 * A scan labels only what is live in the dump that it takes. Anywhere else, a filter by such a label
 * finds nothing, which is not to say that there is nothing.
 * @param {import("heaptally/data.js").Data} data
 * @param {import("heaptally/data.js").SampleType} type
 * @param {string} labels
 * @param {number} dump
 * @param {number} base
 */
function whyUnknown({ dumps, sites, labelSets }, type, labels, dump, base) {
    /** @type {(label: import("heaptally/data.js").Label) => boolean} */
    const isOfScan = ([key]) => SCAN_KEYS.includes(key);
    if (!dumps.some(({ scan }) => scan) || !chosenLabels(labels).some(isOfScan)) return "";
    if (!dumps[dump].scan) return "This dump was not scanned";
    if (base >= 0 && !dumps[base].scan) return "The other dump was not scanned";
    const isLabelled = type.spans.site.some((site) => labelSets[sites.labels[site]].some(isOfScan));
    return isLabelled ? "" : "A scan tells only of the objects that are in use";
}

const steps = {
    places: remembered(findPlaces),
    runs: remembered(findRuns),
    focus: remembered(readFilter),
    ignore: remembered(readFilter),
    hide: remembered(readFilter),
    search: remembered(readSearch),
    matches: remembered(findMatches),
    stacks: remembered(shapeStacks),
    shown: remembered(sitesShown),
    sides: remembered(findSides),
    moves: remembered(movesWithinRows),
    tallies: remembered(tallySites),
    selection: rememberedNew(Selection),
    whyUnknown: remembered(whyUnknown),
    noSites: remembered((/** @type {Uint8Array} */ sites) => sites.map(() => 0)),
    table: remembered(tabulate),
    tree: rememberedNew(Tree),
    intervals: rememberedNew(Intervals),
};

/**
 * @param {import("heaptally/data.js").Data} data
 * @param {import("heaptally/address.js").View} view
 */
export function buildModel(data, view) {
    const typeNamed = (/** @type {string} */ name) => data.types.find((each) => each.name === name);
    const type =
        typeNamed(view.type) ?? typeNamed(data.default_type) ?? data.types[data.types.length - 1];
    const [namedDump, namedBase] = [dumpIndex(data, view.dump), dumpIndex(data, view.base)];
    const dump = namedDump < 0 ? data.default_dump : namedDump;
    const base = namedBase === dump ? -1 : namedBase;
    const comparing = base >= 0;
    const wrappers = view.wrappers === "1";
    const bottomUp = view.direction === "bottom-up";

    const runs = steps.runs(data);
    const places = steps.places(data, view.lines === "1");
    const focus = steps.focus(data, view.focus);
    const ignore = steps.ignore(data, view.ignore);
    const hide = steps.hide(data, view.hide);
    const search = steps.search(data, places, view.search);
    const stacks = steps.stacks(data, places, wrappers, focus, ignore, hide);
    const shown = steps.shown(data, stacks, view.labels);
    const sides = steps.sides(data, type, dump, base);
    const moves = steps.moves(sides, stacks, shown);
    const tallies = steps.tallies(data, sides, moves);
    const unknown = steps.whyUnknown(data, type, view.labels, dump, base);
    const counted = unknown ? steps.noSites(shown) : shown;
    const selection = steps.selection(
        stacks,
        counted,
        tallies,
        comparing && view.width === "change",
    );
    return {
        data,
        view,
        type,
        dump,
        base,
        comparing,
        sides,
        moves,
        bottomUp,
        shown,
        selection,
        isDumpMissing: Boolean((view.dump && namedDump < 0) || (view.base && namedBase < 0)),
        runs,
        scanned: scanFor(data, runs, dump),
        judgement: data.judgements[data.dumps[dump].judgement],
        whyUnknown: unknown,
        isBackwards:
            data.dumps[dump].time_ms > 0 && data.dumps[base]?.time_ms > data.dumps[dump].time_ms,
        patterns: { search, focus, ignore, hide },
        isFiltered: Boolean(
            focus.expression || ignore.expression || hide.expression || view.labels,
        ),
        matches: steps.matches(data, selection, search, hide),
        table: steps.table(selection),
        tree: steps.tree(selection, bottomUp),
        intervals: steps.intervals(type, sides),
    };
}
