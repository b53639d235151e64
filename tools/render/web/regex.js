// Runs a regular expression in time that is linear in the text, as pprof does. The browser's own
// engine backtracks and cannot be interrupted, so one unlucky pattern would freeze the tab.
// This is Thompson's construction, with the sets of nodes cached as a lazily built DFA.
import { parse } from "heaptally/regex_parse.js";

/** @import { Expression } from "heaptally/regex_parse.js" */

/**
 * A node takes a letter that `fits`, or passes at a `position` or if it likes the text `ahead`, or
 * else passes freely.
 * @typedef {object} Node
 * @property {RegExp} [fits]
 * @property {string} [position]
 * @property {(text: string, at: number) => boolean} [ahead]
 * @property {number[]} next
 */

/**
 * Where a match may be after some text, and which state each further letter leads to.
 * @typedef {{nodes: number[], last: Side, after: Map<string, State>}} State
 */

/** @typedef {"edge" | "word" | "other"} Side What is on one side of a position. */

const MATCH = 0; // the node at which a match is complete
const MOST_NODES = 20000; // counted repeats multiply: (a{1000}){1000}
const MOST_STATES = 10000; // beyond this the cache starts afresh

/**
 * Adds the nodes of an expression, and returns its first.
 * @param {Node[]} nodes
 * @param {Expression} expression
 * @param {number} next The node that follows it.
 * @returns {number}
 */
function addNodes(nodes, expression, next) {
    const add = (/** @type {Node} */ node) => {
        if (nodes.length > MOST_NODES) throw new SyntaxError("it is too large");
        return nodes.push(node) - 1;
    };
    switch (expression.kind) {
        case "letter":
            return add({ fits: expression.fits, next: [next] });
        case "position":
            return add({ position: expression.which, next: [next] });
        case "ahead": {
            const begins = machineFor(expression.part, true);
            const { isWanted } = expression;
            return add({ ahead: (text, at) => begins(text, at) === isWanted, next: [next] });
        }
        case "sequence":
            return expression.parts.reduceRight((then, part) => addNodes(nodes, part, then), next);
        case "choice":
            return add({ next: expression.parts.map((part) => addNodes(nodes, part, next)) });
        case "repeat": {
            const { part, least, most } = expression;
            let first = add({ next: [next] });
            if (most === Infinity) nodes[first].next.push(addNodes(nodes, part, first));
            const copies = most === Infinity ? least : most;
            for (let copy = copies; copy > 0; copy--) {
                const taken = addNodes(nodes, part, first);
                first = add({ next: copy > least ? [taken, next] : [taken] });
            }
            return first;
        }
    }
}

/**
 * @param {string} position
 * @param {Side} left
 * @param {Side} right
 */
function holds(position, left, right) {
    if (position === "^") return left === "edge";
    if (position === "$") return right === "edge";
    return ((left === "word") !== (right === "word")) === (position === "b");
}

/**
 * @param {string | undefined} letter Undefined beyond either end of the text.
 * @returns {Side}
 */
function sideOf(letter) {
    return !letter ? "edge" : /\w/.test(letter) ? "word" : "other";
}

/**
 * Returns a test of whether an expression matches in a text, from a place in it on.
 * @param {Expression} expression
 * @param {boolean} looksAhead The match must begin at that very place.
 * @returns {(text: string, from: number) => boolean}
 */
function machineFor(expression, looksAhead) {
    /** @type {Node[]} */
    const nodes = [{ next: [] }];
    const first = addNodes(nodes, expression, MATCH);
    if (looksAhead && nodes.some((node) => node.ahead))
        throw new SyntaxError("the page does not look ahead while looking ahead");
    /** @type {Map<string, State>} */
    const states = new Map();
    /** @type {State} */
    const matched = { nodes: [], last: "edge", after: new Map() };

    /** @type {(set: Iterable<number>, last: Side) => State} */
    function stateOf(set, last) {
        if (states.size > MOST_STATES) states.clear();
        const sorted = [...set].sort((a, b) => a - b);
        const key = `${last} ${sorted}`;
        const state = states.get(key) ?? { nodes: sorted, last, after: new Map() };
        states.set(key, state);
        return state;
    }

    /** @type {(state: State, text: string, at: number) => State} */
    function advance(state, text, at) {
        const letter = text.charAt(at);
        const reached = new Set(state.nodes);
        const onward = new Set(looksAhead ? [] : [first]);
        let goesByLetterAlone = true;
        for (const index of reached) {
            const { fits, position, ahead, next } = nodes[index];
            if (ahead) goesByLetterAlone = false;
            if (fits) {
                if (fits.test(letter)) onward.add(next[0]);
            } else if (
                position ? holds(position, state.last, sideOf(letter)) : (ahead?.(text, at) ?? true)
            ) {
                for (const each of next) reached.add(each);
            }
        }
        const result = reached.has(MATCH) ? matched : stateOf(onward, sideOf(letter));
        if (goesByLetterAlone) state.after.set(letter, result);
        return result;
    }

    return (text, from) => {
        let state = stateOf([first], sideOf(text[from - 1]));
        for (let at = from; at <= text.length && state.nodes.length; at++)
            state = state.after.get(text.charAt(at)) ?? advance(state, text, at);
        return state === matched;
    };
}

/**
 * Returns a test of whether the expression matches anywhere in a text. Throws a SyntaxError.
 * @param {string} source
 * @param {boolean} ignoresCase
 * @returns {(text: string) => boolean}
 */
export function compile(source, ignoresCase) {
    const matches = machineFor(parse(source, ignoresCase), false);
    return (text) => matches(text, 0);
}
