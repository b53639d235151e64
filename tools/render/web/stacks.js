// The stacks as the view shows them: filtered, less wrappers, and by function or by line.
import {
    FRAME_FOLDED,
    FRAME_NAMES_ROW,
    FRAME_ONLY_WITH_LINES,
    PYTHON_MODULE,
} from "heaptally/data.js";
import { baseName } from "heaptally/format.js";
import { hashOf } from "heaptally/hash.js";
import { namesALine, readPattern } from "heaptally/patterns.js";

/** @import { Data } from "heaptally/data.js" */
/** @import { Pattern } from "heaptally/patterns.js" */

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
 * @property {boolean} byLine
 */

/** @typedef {Pattern & {frames: Uint8Array}} Filter `frames` marks those that match. */

/**
 * A site's stack is path[start[site]] up to path[end[site]], the root first. It is empty if a
 * filter has dropped it. With all its frames, it is whole[start[site]] up to whole[wholeEnd[site]].
 * @typedef {object} Stacks
 * @property {Place[]} places
 * @property {Uint32Array} path Indices into `places`.
 * @property {Uint32Array} start
 * @property {Uint32Array} end
 * @property {Uint32Array} whole Indices into `places`.
 * @property {Uint32Array} wholeEnd
 * @property {Uint8Array} drawn Marks the items of `whole` that are neither hidden nor folded.
 */

/**
 * @param {Data} data
 * @param {boolean} byLine
 * @returns {Places}
 */
export function findPlaces({ frames, texts }, byLine) {
    /** @type {Place[]} */
    const list = [];
    /** @type {Map<string, number>} */
    const known = new Map();
    const ofFrame = frames.name.map((nameText, frame) => {
        const [name, file] = [texts[nameText], texts[frames.file[frame]]];
        const line = byLine ? frames.line[frame] : 0;
        const identity = line ? `${name}\0${file}\0${line}` : name;
        let place = known.get(identity);
        if (place === undefined) {
            const source = line ? `${file}:${line}` : file;
            const module = texts[frames.module[frame]];
            // A Python frame's name has its line already.
            const title = line && module !== PYTHON_MODULE ? `${name} ${baseName(source)}` : name;
            place = list.push({ name, title, hash: hashOf(title), source, module }) - 1;
            known.set(identity, place);
        }
        return place;
    });
    return { list, ofFrame, byLine };
}

/**
 * As in pprof, a frame matches by its function, its source file or its module. It also matches by
 * its line, as `shop.c:21` or as the title of its row.
 * @param {Data} data
 * @param {string} text
 * @returns {Filter}
 */
export function readFilter(data, text) {
    const { frames, texts } = data;
    const lines = namesALine(text) ? findPlaces(data, true) : undefined;
    const lineNames = lines?.list.flatMap(({ title, source }) => [title, source]) ?? [];
    const pattern = readPattern(text, texts.concat(lineNames), false);
    const isText = texts.map(pattern.matches);
    const isLine = lines?.list.map(({ title, source }) => [title, source].some(pattern.matches));
    const marks = Uint8Array.from(frames.name, (name, frame) =>
        Number(
            isText[name] ||
                isText[frames.file[frame]] ||
                isText[frames.module[frame]] ||
                Boolean(lines && isLine?.[lines.ofFrame[frame]]),
        ),
    );
    return { ...pattern, frames: marks };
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
 * @param {boolean} byLine
 */
function framesDrawn({ stacks }, hidden, keepsWrappers, byLine) {
    const { frames, start, end } = stacks;
    const uses = byLine ? stacks.usesWithLines : stacks.uses;
    const drawn = new Uint8Array(frames.length);
    for (let stack = 0; stack < end.length; stack++) {
        let row = end[stack] - 1;
        while (row >= start[stack] && (hidden[frames[row]] || uses[row] !== FRAME_NAMES_ROW)) row--;
        for (let at = start[stack]; at < end[stack]; at++) {
            const isKept = row < start[stack] || (at <= row && uses[at] !== FRAME_FOLDED);
            if (keepsWrappers || (isKept && uses[at] !== FRAME_ONLY_WITH_LINES))
                drawn[at] = Number(!hidden[frames[at]]);
        }
    }
    return drawn;
}

/**
 * @param {Data} data
 * @param {Places} places
 * @param {boolean} keepsWrappers
 * @param {Filter} focus
 * @param {Filter} ignore
 * @param {Filter} hide
 * @returns {Stacks}
 */
export function shapeStacks(data, places, keepsWrappers, focus, ignore, hide) {
    const { frames, start, end: wholeEnd } = data.stacks;
    const drawn = framesDrawn(data, hide.frames, keepsWrappers, places.byLine);
    const [whole, path] = [new Uint32Array(frames.length), new Uint32Array(frames.length)];
    for (let at = 0; at < frames.length; at++) whole[at] = places.ofFrame[frames[at]];
    const end = start.slice();
    for (let stack = 0; stack < end.length; stack++) {
        const [from, to] = [start[stack], wholeEnd[stack]];
        if (focus.expression && !anyMarked(focus.frames, frames, from, to)) continue;
        if (ignore.expression && anyMarked(ignore.frames, frames, from, to)) continue;
        for (let at = from; at < to; at++) if (drawn[at]) path[end[stack]++] = whole[at];
    }
    const bySite = (/** @type {Uint32Array} */ byStack) =>
        data.sites.stack.map((stack) => byStack[stack]);
    return {
        places: places.list,
        path,
        start: bySite(start),
        end: bySite(end),
        whole,
        wholeEnd: bySite(wholeEnd),
        drawn,
    };
}
