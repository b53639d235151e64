// From the data and the view to all that the parts of the page draw. Each step remembers its last
// result, so a zoom or a search does not repeat the work that comes before it.
import { dumpIndex } from "heaptally/data.js";
import { remembered } from "heaptally/remembered.js";
import { findRuns } from "heaptally/runs.js";
import { findMatches, readSearch } from "heaptally/search.js";
import { Selection, sitesShown, tallySites } from "heaptally/selection.js";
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
    tallies: remembered(tallySites),
    selection: rememberedNew(Selection),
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
    // In a service whose processes have come or gone, growth is measured as by `diff --all`.
    const ends = [0, data.dumps.length - 1];
    const pair = ends.includes(base) && ends.includes(dump) ? type.pair : undefined;
    const [shownDump, shownBase] = pair ? [Number(dump > 0), Number(base > 0)] : [dump, base];
    const isIncrease = type.is_cumulative && data.dumps[dump].series === data.dumps[base]?.series;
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
    const tallies = steps.tallies(data, pair ?? type, shownDump, shownBase, isIncrease);
    const selection = steps.selection(stacks, shown, tallies, comparing && view.width === "change");
    return {
        data,
        view,
        type,
        dump,
        base,
        comparing,
        usesPair: Boolean(pair),
        bottomUp,
        shown,
        selection,
        isDumpMissing: Boolean((view.dump && namedDump < 0) || (view.base && namedBase < 0)),
        runs,
        scanned: scanFor(data, runs, dump),
        leaks: data.dumps[dump].leaks ?? data.leaks,
        isBackwards:
            data.dumps[dump].time_ms > 0 && data.dumps[base]?.time_ms > data.dumps[dump].time_ms,
        patterns: { search, focus, ignore, hide },
        isFiltered: Boolean(
            focus.expression || ignore.expression || hide.expression || view.labels,
        ),
        matches: steps.matches(data, selection, search, hide),
        table: steps.table(selection),
        tree: steps.tree(selection, bottomUp),
        intervals: steps.intervals(pair ?? type, shownDump, shownBase, isIncrease),
    };
}
