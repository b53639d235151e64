// What people type into the search and filter boxes: a name as it stands, or a regular expression.
// So both `operator[]` and `^dict(Add|Expand)` do what was meant.
import { compile } from "heaptally/regex.js";
import { escape } from "heaptally/regex_parse.js";

/**
 * @typedef {object} Pattern
 * @property {string} expression A valid one that means what was typed. Empty for none, or an error.
 * @property {string} error
 * @property {(text: string) => boolean} matches False for all, without an expression.
 */

/** @type {Pattern} */
const NO_PATTERN = { expression: "", error: "", matches: () => false };

/**
 * Whether it is about source lines, as `shop.c:21` is, and `std::map` and `(?:a|b)` are not.
 * @param {string} text
 */
export function namesALine(text) {
    return /(?<![:?[]):[\d[(\\]/.test(text);
}

/**
 * Throws a SyntaxError for text that is neither an expression nor a part of any name.
 * @param {string} text
 * @param {string[]} names
 * @param {boolean} ignoresCase
 */
function expressionFor(text, names, ignoresCase) {
    const ending = /[^:]:\d+$/.test(text) ? "\\b" : ""; // line 21 is not line 210
    const literal = escape(text) + ending;
    if (escape(text) === text || names.includes(text)) return literal;
    const spelledOut = names.filter(compile(literal, ignoresCase));
    const parts = text.split("|").map((part) => (names.includes(part) ? escape(part) : part));
    const expression = parts.join("|") + ending;
    try {
        const matches = compile(expression, ignoresCase);
        return spelledOut.every(matches) ? expression : `${literal}|${expression}`;
    } catch (error) {
        if (spelledOut.length) return literal;
        throw error;
    }
}

/**
 * @param {string} typed Spaces at its ends do not count, as a pasted name often has one.
 * @param {string[]} names All that it will be tried on.
 * @param {boolean} ignoresCase
 * @returns {Pattern}
 */
export function readPattern(typed, names, ignoresCase) {
    const text = typed.trim();
    if (!text) return NO_PATTERN;
    try {
        const expression = expressionFor(text, names, ignoresCase);
        return { expression, error: "", matches: compile(expression, ignoresCase) };
    } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        return { ...NO_PATTERN, error: `not a regular expression: ${error.message}` };
    }
}

/**
 * A pattern for one name and no other.
 * @param {string} name
 */
export function exactly(name) {
    return `^${escape(name)}$`;
}

/**
 * Text that matches all that a pattern does, and one more name.
 * @param {Pattern} pattern
 * @param {string} name
 */
export function orExactly({ expression }, name) {
    if (!expression) return exactly(name);
    // A flag such as (?i), or an open \Q, would otherwise reach the new name too.
    const closed = /\\Q(?!.*\\E)/.test(expression) ? `${expression}\\E` : expression;
    return `${/^\(\?[a-z-]+\)/i.test(closed) ? `(?:${closed})` : closed}|${exactly(name)}`;
}
