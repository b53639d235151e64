// Unpacks what the command put in the page. tools/render/page/payload.h describes the packing.
import { clockFor } from "heaptally/format.js";

/** @typedef {[key: string, value: string]} Label */

/**
 * An amount that a site held in each of the dumps from `first` to `last`. Adding up the spans
 * that cover one dump, or only one of two, gives any moment or any comparison.
 * @typedef {object} Spans
 * @property {Uint32Array} site
 * @property {Uint32Array} first
 * @property {Uint32Array} last
 * @property {Uint32Array} previous The rest are as in tools/render/page/spans.h.
 * @property {Uint32Array} pid
 * @property {Uint32Array} marks
 * @property {Float64Array} amount
 * @property {Float32Array} noise Three numbers for each span.
 */

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {string} title
 * @property {string} unit
 * @property {"heap" | "lifetimes" | "mappings" | "time" | "unknown"} family
 * @property {boolean} is_cumulative
 * @property {boolean} is_peak
 * @property {(number | null)[]} rates By dump, for intervals; null where there are none.
 * @property {Spans} spans
 * @property {SampleType} [pair] As `page_set_pair` in tools/render/page/page.h gives it.
 */

/**
 * @typedef {object} Memory
 * @property {number} total_bytes
 * @property {boolean} total_is_rss
 * @property {number} swapped_bytes
 * @property {{key: string, title: string, bytes: number}[]} lines
 * @property {string[]} notes
 */

/**
 * How much of resident memory the live heap explains. The warning is about its growth since the
 * process's first dump, where there has been much.
 * @typedef {{resident_bytes: number, explained_bytes: number, warning: string}} Coverage
 */

/**
 * What a scan of the heap found, in bytes.
 * @typedef {{lost: number, doubtful: number, held: number}} Holding
 * @typedef {Holding & {name: string, live: number, text: string}} ScanRow
 * @typedef {Holding & {rows: ScanRow[]}} Scan
 */

/**
 * @typedef {object} LifetimeRow
 * @property {string} name
 * @property {boolean} has_few_samples
 * @property {number} allocations
 * @property {number} temporary_share
 * @property {number | null} median_ns Null if half have not been freed.
 * @property {number} smallest
 * @property {number} largest
 */

/** @typedef {{time_ms: number, rows: LifetimeRow[]}} Lifetimes */

/**
 * A process of a service.
 * @typedef {object} Member
 * @property {number} pid
 * @property {string} program
 * @property {number} resident_bytes
 * @property {number} began_ms
 * @property {number} dumped_ms
 */

/**
 * @typedef {object} Dump
 * @property {string} name
 * @property {number} time_ms Since 1970; 0 if unknown.
 * @property {number} series Equal in dumps that can be paired.
 * @property {number} judgement The index of its run's.
 * @property {number} [sender] Equal in the dumps that one server has sent.
 * @property {number} period
 * @property {boolean} is_peak
 * @property {boolean} is_round As in `struct page_dump`.
 * @property {string[]} comments
 * @property {string[]} warnings
 * @property {string} nothing_sampled One more, which is about the heap alone.
 * @property {Memory | null} memory
 * @property {number} duration_ns Of a recording or a window; otherwise 0.
 * @property {Coverage | null} coverage
 * @property {Scan | null} scan
 * @property {string[]} recycled The rows whose live bytes are mostly objects that Python recycles.
 * @property {Member[]} members Of a whole service.
 */

/**
 * @typedef {object} LeakRow
 * @property {string} name
 * @property {"leak" | "steady" | "unclear"} verdict
 * @property {number} bytes
 * @property {number} bytes_per_hour
 * @property {string} reason
 * @property {string} type The sample type that was judged.
 * @property {boolean} is_mapping
 */

/**
 * @typedef {object} Leaks
 * @property {number} dump_count
 * @property {LeakRow[]} rows All that are suspicious, and perhaps only some of the rest.
 * @property {string[]} notes
 * @property {number} steady_count
 * @property {number} unclear_count
 * @property {boolean} is_mostly_unclear By bytes, beside what is steady.
 */

/**
 * As in tools/analysis/answers/why.h, with "" for what is not known.
 * @typedef {object} Finding
 * @property {string} kind
 * @property {number} bytes
 * @property {number} bytes_per_hour
 * @property {string} name
 * @property {string} type
 * @property {string} place
 * @property {string[]} callers
 * @property {string} library_call
 * @property {string} holding
 * @property {string} advice
 */

/**
 * @typedef {object} Answer
 * @property {number} pid 0 if it is not known.
 * @property {number} time_ms
 * @property {number} total_bytes
 * @property {"rss" | "heap" | "peak"} total_is
 * @property {string} summary
 * @property {Finding[]} findings
 * @property {{sentence: string, name: string, time_ms: number} | null} peak
 * @property {string[]} notes
 * @property {string[]} warnings
 */

/**
 * What the commands say of one run, up to its last dump from before it began to end.
 * @typedef {object} Judgement
 * @property {Answer | null} answer
 * @property {Leaks} leaks
 * @property {Lifetimes | null} lifetimes
 */

/**
 * As in tools/render/page/catalogue.h.
 * @typedef {object} Catalogue
 * @property {string[]} texts
 * @property {Uint32Array} frames
 * @property {{items: Uint32Array, ends: Uint32Array}} stacks
 * @property {{items: Uint32Array, ends: Uint32Array}} label_sets
 * @property {Uint32Array} sites
 */

/**
 * As `struct page_live` in tools/render/page/page.h.
 * @typedef {object} Live
 * @property {number} refresh_seconds
 * @property {string} server
 * @property {"files" | "running" | "ended"} source
 * @property {number} pid
 * @property {boolean} allows_scan
 */

/**
 * @typedef {object} Packed
 * @property {string} version
 * @property {Live | null} live
 * @property {Dump[]} dumps Those of one run together, oldest first.
 * @property {SampleType[]} types
 * @property {string} default_type
 * @property {number} default_dump The latest from before its program began to end.
 * @property {string} ending_note Says so, if later ones were passed over.
 * @property {string[] | null} pair_warnings Those of the pair, if there is one.
 * @property {Catalogue} catalogue
 * @property {Judgement[]} judgements
 */

/** @typedef {Packed & ReturnType<typeof openCatalogue> & {when: (ms: number) => string}} Data */

// As `enum frame_use` in tools/analysis/names/names.h.
export const FRAME_NAMES_ROW = 0;
export const FRAME_FOLDED = 2;
const FRAME_USE_COUNT = 3;
// As in tools/render/page/catalogue.c, where a stack's item is a frame with two uses.
export const FRAME_ONLY_WITH_LINES = 3;
export const ITEMS_PER_FRAME = (FRAME_USE_COUNT + 1) * FRAME_USE_COUNT;

export const FRAME_FIELDS = 4; // name, file, line and module

export const PYTHON_MODULE = "[python]"; // as MAPPING_PYTHON in dump/profile/heap_profile.h

// The labels that a scan of the heap leaves, as in dump/profile/holder_labels.h.
export const SCAN_KEYS = [
    "held",
    "holder",
    "holder_chain",
    "holder_also",
    "holder_size",
    "loss",
    "loss_top",
    "loss_depth",
];

/** @param {string} base64 */
function fromBase64(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return bytes;
}

/**
 * One number of each of a run of equal records.
 * @param {Uint32Array} records
 * @param {number} offset
 * @param {number} size
 */
function field(records, offset, size) {
    return new Uint32Array(records.length / size).map(
        (_zero, index) => records[index * size + offset],
    );
}

/** @param {Catalogue} catalogue */
function openCatalogue({ texts, frames, stacks, label_sets, sites }) {
    const [name, file, line, module] = [0, 1, 2, 3].map((offset) =>
        field(frames, offset, FRAME_FIELDS),
    );
    const start = stacks.ends.map((_end, stack) => stacks.ends[stack - 1] ?? 0);
    const uses = new Uint8Array(stacks.items.length);
    const usesWithLines = new Uint8Array(stacks.items.length);
    const stackFrames = stacks.items.map((item, at) => {
        uses[at] = (item % ITEMS_PER_FRAME) / FRAME_USE_COUNT;
        usesWithLines[at] = item % FRAME_USE_COUNT;
        return item / ITEMS_PER_FRAME;
    });
    const labelSets = Array.from(label_sets.ends, (end, set) => {
        /** @type {Label[]} */
        const labels = [];
        for (let at = label_sets.ends[set - 1] ?? 0; at < end; at += 2)
            labels.push([texts[label_sets.items[at]], texts[label_sets.items[at + 1]]]);
        return labels;
    });
    return {
        texts,
        frames: { name, file, line, module },
        stacks: { frames: stackFrames, uses, usesWithLines, start, end: stacks.ends },
        hasWrappers:
            uses.some((use) => use >= FRAME_FOLDED) ||
            stacks.ends.some((end) => uses[end - 1] !== FRAME_NAMES_ROW),
        labelSets,
        sites: { stack: field(sites, 0, 2), labels: field(sites, 1, 2) },
    };
}

/**
 * @param {string} base64
 * @returns {Promise<Packed>}
 */
export async function unpack(base64) {
    const stream = new Blob([fromBase64(base64)])
        .stream()
        .pipeThrough(new DecompressionStream("deflate"));
    const buffer = await new Response(stream).arrayBuffer();

    const jsonEnd = buffer.byteLength - 4;
    const jsonSize = new DataView(buffer).getUint32(jsonEnd, true);
    const json = new TextDecoder().decode(new Uint8Array(buffer, jsonEnd - jsonSize, jsonSize));
    return JSON.parse(json, (_key, value) => {
        if (value?.column === "u32") return new Uint32Array(buffer, value.offset, value.count);
        if (value?.column === "f32") return new Float32Array(buffer, value.offset, value.count);
        if (value?.column === "f64") return new Float64Array(buffer, value.offset, value.count);
        return value;
    });
}

/**
 * @param {Packed} packed
 * @returns {Data}
 */
export function openData(packed) {
    const when = clockFor(packed.dumps.map(({ time_ms }) => time_ms));
    return { ...packed, ...openCatalogue(packed.catalogue), when };
}

/**
 * What the address calls a dump: its number or, as a live page's history slides, its time.
 * @param {Data} data
 * @param {number} index
 */
export function dumpId({ dumps, live }, index) {
    const time = dumps[index].time_ms;
    if (!live) return String(index + 1);
    const twins = dumps.slice(0, index).filter((dump) => dump.time_ms === time).length;
    return twins ? `${time}.${twins}` : String(time);
}

/**
 * @param {Data} data
 * @param {string} id
 * @returns {number} -1 if there is no such dump
 */
export function dumpIndex(data, id) {
    return id ? data.dumps.findIndex((_dump, index) => dumpId(data, index) === id) : -1;
}

/**
 * A dump's comments as keys and values. Any that is not a fact gets the key "comment".
 * @param {Dump} dump
 * @returns {Label[]}
 */
export function factsOf({ comments }) {
    return comments.map((comment) => {
        const [, key, value] = /^#?([\w.]+)=(.*)/s.exec(comment) ?? ["", "comment", comment];
        return [key, value];
    });
}

/**
 * @param {Dump} dump
 * @param {string} key
 */
export function factsNamed(dump, key) {
    return factsOf(dump).flatMap(([each, value]) => (each === key ? [value] : []));
}

/**
 * @param {Dump} dump
 * @param {string} key
 */
export function fact(dump, key) {
    return factsNamed(dump, key).at(0);
}
