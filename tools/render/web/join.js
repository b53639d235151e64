// Joins what two servers have sent, so that a restart does not wipe a live page's history.
// Nothing is shared between the two: the later one's numbers all move up past the earlier one's.
import { FRAME_FIELDS, ITEMS_PER_FRAME } from "heaptally/data.js";

/** @import { Catalogue, Packed, Spans } from "heaptally/data.js" */

/**
 * @template {Uint32Array | Float32Array | Float64Array} Column
 * @param {Column} earlier
 * @param {Column} later
 * @param {number[]} shifts What to add to each field of the later one's records.
 * @returns {Column}
 */
function joinColumns(earlier, later, shifts = [0]) {
    const Kind = /** @type {new (length: number) => Column} */ (earlier.constructor);
    const joined = new Kind(earlier.length + later.length);
    joined.set(earlier);
    later.forEach((item, at) => (joined[earlier.length + at] = item + shifts[at % shifts.length]));
    return joined;
}

/**
 * @param {Catalogue} earlier
 * @param {Catalogue} later
 * @returns {Catalogue}
 */
function joinCatalogues(earlier, later) {
    const texts = earlier.texts.length;
    /** @type {(name: "stacks" | "label_sets", shift: number) => Catalogue["stacks"]} */
    const joinLists = (name, shift) => ({
        items: joinColumns(earlier[name].items, later[name].items, [shift]),
        ends: joinColumns(earlier[name].ends, later[name].ends, [earlier[name].items.length]),
    });
    return {
        texts: earlier.texts.concat(later.texts),
        frames: joinColumns(earlier.frames, later.frames, [texts, texts, 0, texts]),
        stacks: joinLists("stacks", (earlier.frames.length / FRAME_FIELDS) * ITEMS_PER_FRAME),
        label_sets: joinLists("label_sets", texts),
        sites: joinColumns(earlier.sites, later.sites, [
            earlier.stacks.ends.length,
            earlier.label_sets.ends.length,
        ]),
    };
}

/**
 * @param {Spans} earlier
 * @param {Spans} later
 * @param {Packed} before What `earlier` belongs to.
 * @returns {Spans}
 */
function joinSpans(earlier, later, { catalogue, dumps }) {
    return {
        site: joinColumns(earlier.site, later.site, [catalogue.sites.length / 2]),
        first: joinColumns(earlier.first, later.first, [dumps.length]),
        last: joinColumns(earlier.last, later.last, [dumps.length]),
        previous: joinColumns(
            earlier.previous,
            later.previous.map((span) => span && span + earlier.site.length),
        ),
        pid: joinColumns(earlier.pid, later.pid),
        marks: joinColumns(earlier.marks, later.marks),
        amount: joinColumns(earlier.amount, later.amount),
        noise: joinColumns(earlier.noise, later.noise),
    };
}

/**
 * @param {Packed} earlier
 * @param {Packed} later
 * @returns {Packed}
 */
export function joinRuns(earlier, later) {
    const count = earlier.dumps.length;
    const types = later.types.flatMap((type) => {
        const twin = earlier.types.find(({ name }) => name === type.name);
        if (!twin) return [];
        const spans = joinSpans(twin.spans, type.spans, earlier);
        return [{ ...type, rates: twin.rates.concat(type.rates), spans }];
    });
    if (!types.length) return later;
    return {
        ...later,
        dumps: [
            ...earlier.dumps,
            ...later.dumps.map((dump) => ({
                ...dump,
                series: dump.series + count,
                judgement: dump.judgement + earlier.judgements.length,
                sender: count,
            })),
        ],
        judgements: earlier.judgements.concat(later.judgements),
        default_dump: later.default_dump + count,
        types,
        catalogue: joinCatalogues(earlier.catalogue, later.catalogue),
    };
}
