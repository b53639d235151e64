// Which spans are on each side of a comparison, and whose noise cancels. The rules are those of
// `heaptally diff`: tools/analysis/stats/comparison.c and, for a service, tools/source/series.c.
import { fact } from "heaptally/data.js";

/** @import { Data, Dump, Member, SampleType } from "heaptally/data.js" */

// As `enum span_mark` in tools/render/page/spans.h.
export const HAS_BIRTHS = 1;
const CAME_WITH_PROCESS = 2;
const LEFT_WITH_PROCESS = 4;

export const IN_BASE = 1;
export const IN_DUMP = 2;

/** @typedef {ReturnType<typeof findSides>} Sides */
/** @typedef {{from: number, to: number}} Move Spans: `to` is later, and is a part of `from`. */

/**
 * Each process of some rounds, as it is in its first and in its last.
 * @param {Dump[]} rounds
 */
function livesIn(rounds) {
    /** @type {Map<number, {first: Member, last: Member}>} */
    const lives = new Map();
    for (const last of rounds.flatMap(({ members }) => members))
        lives.set(last.pid, { first: lives.get(last.pid)?.first ?? last, last });
    return [...lives.values()];
}

/**
 * A process with one dump shows no growth, unless it is one more than there were: all that it holds
 * is then growth.
 * @param {Dump[]} rounds
 */
function describeService(rounds) {
    const lives = livesIn(rounds);
    const startMs = Math.min(...rounds[0].members.map(({ dumped_ms }) => dumped_ms));
    const joined = lives.filter(({ first }) => first.began_ms > startMs);
    const hasOneDump = lives.filter(({ first, last }) => first.dumped_ms === last.dumped_ms);
    const newcomers = hasOneDump.filter(
        ({ first: { began_ms } }) =>
            joined.filter(({ first }) => first.began_ms <= began_ms).length >
            lives.filter(({ last }) => last.dumped_ms <= began_ms).length,
    );
    return {
        members: lives.map(({ last }) => last),
        hasChanged: rounds.some(({ members }) => members.length !== lives.length),
        newcomers: new Set(newcomers.map(({ first }) => first.pid)),
        unseenCount: hasOneDump.length - newcomers.length,
    };
}

/**
 * For each span, IN_BASE and IN_DUMP as they apply.
 * @param {SampleType} type
 * @param {number} dump
 * @param {number} base
 * @param {Set<number>} [newcomers] With these, each process counts from its first dump to its last.
 */
function placeSpans({ spans: { first, last, marks, pid } }, dump, base, newcomers) {
    const [early, late] = [Math.min(dump, base), Math.max(dump, base)];
    const [inEarly, inLate] = base < dump ? [IN_BASE, IN_DUMP] : [IN_DUMP, IN_BASE];
    return new Uint8Array(first.length).map((_zero, span) => {
        if (first[span] > late || last[span] < early) return 0;
        const came = newcomers && marks[span] & CAME_WITH_PROCESS && !newcomers.has(pid[span]);
        const left = newcomers && marks[span] & LEFT_WITH_PROCESS;
        return (
            (first[span] <= early || came ? inEarly : 0) | (last[span] >= late || left ? inLate : 0)
        );
    });
}

/**
 * The allocations that are on both sides, but under two sites.
 * @param {SampleType} type
 * @param {Uint8Array} places
 * @returns {Move[]}
 */
function findMoves({ spans: { previous } }, places) {
    const moves = [];
    for (let to = 0; to < previous.length; to++) {
        if (!places[to]) continue;
        let from = previous[to] - 1;
        while (from >= 0 && !places[from]) from = previous[from] - 1;
        if (from >= 0) moves.push({ from, to });
    }
    return moves;
}

/**
 * @param {Data} data
 * @param {SampleType} type
 * @param {number} dump
 * @param {number} base -1 for none
 */
export function findSides({ dumps }, type, dump, base) {
    const [now, then] = [dumps[dump], /** @type {Dump | undefined} */ (dumps[base])];
    const isService = now.is_round && then?.is_round && now.sender === then.sender;
    const service =
        isService && now.members.length
            ? describeService(dumps.slice(Math.min(dump, base), Math.max(dump, base) + 1))
            : undefined;
    // The rounds leave out some dumps that `diff --all` uses, so the command gives the two ends.
    const pair = [dump, base].every((end) => end === 0 || end === dumps.length - 1) && type.pair;
    const [track, at, baseAt] = pair
        ? [pair, Number(dump > 0), Number(base > 0)]
        : [type, dump, base];
    const places = placeSpans(track, at, baseAt, pair ? undefined : service?.newcomers);
    const isPaired = now.series === then?.series;
    const haveStayed = then?.members.every(({ pid }) => now.members.some((it) => it.pid === pid));
    const isOneMoment =
        isPaired &&
        now.time_ms === then.time_ms &&
        fact(now, "uptime") === fact(then, "uptime") &&
        JSON.stringify(now.members) === JSON.stringify(then.members);
    return {
        spans: track.spans,
        places,
        moves: findMoves(track, places),
        /** Of the dump and then of the base, if there is one. Null where there are no intervals. */
        rates: (then ? [at, baseAt] : [at]).map(
            (each) => track.rates[each] && (isOneMoment ? 0 : track.rates[each]),
        ),
        /** Whether the later totals contain the earlier. */
        isIncrease: type.is_cumulative && Boolean(service || (isPaired && haveStayed)),
        service,
        usesPair: Boolean(pair),
    };
}
