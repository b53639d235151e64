// Tells apart the processes that a page's dumps are of.
import { fact } from "heaptally/data.js";
import { baseName } from "heaptally/format.js";

/**
 * Neighbouring dumps of one process, from `first` to `last`.
 * @typedef {object} Run
 * @property {number} first
 * @property {number} last
 * @property {string} title
 * @property {boolean} isTimed Whether it has several dumps, each later than the one before.
 * @property {boolean} hasEnded As far as is known.
 */

/**
 * @param {import("heaptally/data.js").Data} data
 * @returns {Run[]}
 */
export function findRuns({ dumps, live }) {
    const ids = dumps.map((dump) => fact(dump, "run") ?? fact(dump, "pid"));
    const firsts = [...ids.keys()].filter((index) => !index || ids[index] !== ids[index - 1]);
    return firsts.map((first, index) => {
        const own = dumps.slice(first, firsts[index + 1]);
        const final = own[own.length - 1];
        const pid = fact(final, "pid");
        // A server shows one process until that ends.
        const isOver = firsts[index + 1]
            ? live && live.source !== "files"
            : live?.source === "ended";
        return {
            first,
            last: first + own.length - 1,
            title: pid ? `pid ${pid}` : baseName(final.name),
            isTimed:
                own.length > 2 &&
                own.every((dump, at) => dump.time_ms > (own[at - 1]?.time_ms ?? 0)),
            hasEnded: Boolean(isOver) || fact(final, "reason") === "exit",
        };
    });
}
