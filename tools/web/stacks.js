// The stacks as the view shows them: filtered, less wrappers, and by function or by line.
import { FRAME_FOLDED, FRAME_NAMES_ROW } from "heaptally/data.js";
import { baseName } from "heaptally/format.js";
import { hashOf } from "heaptally/hash.js";
import { matcher } from "heaptally/patterns.js";

/** @import { Data } from "heaptally/data.js" */

/**
 * A place is what a box or a row stands for: a function, or one line of it.
 * @typedef {object} Place
 * @property {string} name The function.
 * @property {string} title The name, with the file and line when lines are told apart.
 * @property {number} hash Of the title.
 * @property {string} source
 * @property {string} module
 */

/**
 * @typedef {object} Places
 * @property {Place[]} list
 * @property {Uint32Array} ofFrame
 */

/**
 * A site's stack is path[start[site]] up to path[end[site]], the root first. It is empty if a
 * filter has dropped it.
 * @typedef {object} Stacks
 * @property {Place[]} places
 * @property {Uint32Array} path Indices into `places`.
 * @property {Uint32Array} start
 * @property {Uint32Array} end
 */

/**
 * @param {Data} data
 * @param {boolean} byLine
 * @returns {Places}
 */
export function findPlaces({ frames, texts }, byLine) {
    /** @type {Place[]} */
    const list = [];
    /** @type {Map<string | number, number>} */
    const known = new Map();
    const ofFrame = frames.name.map((nameText, frame) => {
        const line = byLine ? frames.line[frame] : 0;
        const identity = line ? `${nameText} ${frames.file[frame]} ${line}` : nameText;
        let place = known.get(identity);
        if (place === undefined) {
            const name = texts[nameText];
            const source = texts[frames.file[frame]] + (line ? `:${line}` : "");
            const title = line ? `${name} ${baseName(source)}` : name;
            const module = texts[frames.module[frame]];
            place = list.push({ name, title, hash: hashOf(title), source, module }) - 1;
            known.set(identity, place);
        }
        return place;
    });
    return { list, ofFrame };
}

/**
 * As in pprof, a frame matches by its function, its source file or its module.
 * @param {Data} data
 * @param {string} pattern
 */
function framesMatching({ frames, texts }, pattern) {
    if (!pattern) return new Uint8Array(frames.name.length);
    const matches = texts.map(matcher(pattern, ""));
    return Uint8Array.from(frames.name, (name, frame) =>
        Number(matches[name] || matches[frames.file[frame]] || matches[frames.module[frame]]),
    );
}

/**
 * Whether any of items[from] up to items[to] is marked.
 * @param {Uint8Array} marks
 * @param {Uint32Array} items
 * @param {number} from
 * @param {number} to
 */
export function anyMarked(marks, items, from, to) {
    for (let at = from; at < to; at++) if (marks[items[at]]) return true;
    return false;
}

/**
 * Marks, in step with `data.stacks.frames`, the frames that are drawn. The command has said what
 * each may be used for (tools/analysis/names/names.h). So, as in `top --hide`, a hidden function's
 * memory goes to the next caller that may name a row, and a stack with none keeps all its frames.
 * @param {Data} data
 * @param {Uint8Array} hidden By frame.
 * @param {boolean} keepsWrappers
 */
function framesDrawn({ stacks: { frames, uses, start, end } }, hidden, keepsWrappers) {
    const drawn = new Uint8Array(frames.length);
    for (let stack = 0; stack < end.length; stack++) {
        let row = end[stack] - 1;
        while (row >= start[stack] && (hidden[frames[row]] || uses[row] !== FRAME_NAMES_ROW)) row--;
        const keepsAll = keepsWrappers || row < start[stack];
        for (let at = start[stack]; at < end[stack]; at++)
            if (!hidden[frames[at]] && (keepsAll || (at <= row && uses[at] !== FRAME_FOLDED)))
                drawn[at] = 1;
    }
    return drawn;
}

/**
 * @param {Data} data
 * @param {Places} places
 * @param {boolean} keepsWrappers
 * @param {string} focus
 * @param {string} ignore
 * @param {string} hide
 * @returns {Stacks}
 */
export function shapeStacks(data, places, keepsWrappers, focus, ignore, hide) {
    const { frames, start, end: wholeEnd } = data.stacks;
    const [focused, ignored, hidden] = [focus, ignore, hide].map((p) => framesMatching(data, p));
    const drawn = framesDrawn(data, hidden, keepsWrappers);
    const path = new Uint32Array(frames.length);
    const end = start.slice();
    for (let stack = 0; stack < end.length; stack++) {
        const from = start[stack];
        const to = wholeEnd[stack];
        if (focus && !anyMarked(focused, frames, from, to)) continue;
        if (ignore && anyMarked(ignored, frames, from, to)) continue;
        let length = 0;
        for (let at = from; at < to; at++)
            if (drawn[at]) path[from + length++] = places.ofFrame[frames[at]];
        end[stack] = from + length;
    }
    return {
        places: places.list,
        path,
        start: data.sites.stack.map((stack) => start[stack]),
        end: data.sites.stack.map((stack) => end[stack]),
    };
}

/**
 * Marks the places that a search finds; undefined when nothing is being sought.
 * @param {Places} places
 * @param {string} search
 */
export function placesMatching(places, search) {
    if (!search) return undefined;
    const matches = matcher(search, "i");
    return Uint8Array.from(places.list, ({ name, title }) =>
        Number(matches(name) || matches(title)),
    );
}
