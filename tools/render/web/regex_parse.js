// Reads a regular expression into a tree, for regex.js to run. The syntax is pprof's (RE2), with
// the looking ahead that the command also takes.

/**
 * @typedef {{kind: "letter", fits: RegExp}
 *     | {kind: "position", which: string}
 *     | {kind: "ahead", part: Expression, isWanted: boolean}
 *     | {kind: "sequence" | "choice", parts: Expression[]}
 *     | {kind: "repeat", part: Expression, least: number, most: number}} Expression
 * A position is one of ^, $, b and B.
 */

/** @type {Record<string, string | undefined>} */
const POSITIONS = { "^": "^", "\\A": "^", $: "$", "\\z": "$", "\\b": "b", "\\B": "B" };
/** @type {Record<string, string | undefined>} */
const POSIX_CLASSES = {
    alnum: "0-9A-Za-z",
    alpha: "A-Za-z",
    digit: "0-9",
    lower: "a-z",
    punct: "!-/:-@\\[-`{-~",
    space: "\\s",
    upper: "A-Z",
    word: "\\w",
    xdigit: "0-9A-Fa-f",
};
const ESCAPE = String.raw`\\(?:[pP]\{\w+\}|x[\da-fA-F]{2}|.)`;
const ONE_LETTER = new RegExp(
    String.raw`^(?:\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\](?<!^\[\^?\])|${ESCAPE}|[^[\\])`,
    "s",
);
const MOST_GROUPS = 500; // each takes a level of the browser's stack, if they are nested
const MOST_REPEATS = 1000; // as in RE2
const REPEAT = /^(?:([*+?])|\{(\d+)(,(\d*))?\})\??/;

/**
 * Text with a backslash before each character that means something in an expression.
 * @param {string} text
 */
export function escape(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * The browser's own expression for one letter, escape or class. That cannot backtrack.
 * @param {string} source
 * @param {boolean} ignoresCase
 */
function letterTest(source, ignoresCase) {
    const byCode = (/** @type {string} */ letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`;
    const translated = source
        .replace(/\\([^\dA-Za-z])/gu, (_all, letter) => byCode(letter))
        .replace(/(?<=.)\[:(\w+):\]/g, (_all, name) => POSIX_CLASSES[name] ?? "\\")
        .replace(/(?<=^\[\^?)\]|^[\]{}]$/, byCode);
    try {
        return new RegExp(translated, ignoresCase ? "isu" : "su");
    } catch {
        throw new SyntaxError(`${source} is not understood`);
    }
}

/**
 * Throws a SyntaxError that names the cause, in the command's words where it has the same one.
 * @param {string} text
 * @param {boolean} ignoresCase
 * @returns {Expression}
 */
export function parse(text, ignoresCase) {
    let rest = text.replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (all, quoted) =>
        quoted === undefined ? all : escape(quoted),
    );

    /** @param {RegExp} token */
    function take(token) {
        const found = token.exec(rest);
        if (found) rest = rest.slice(found[0].length);
        return found;
    }

    /**
     * What follows an opening parenthesis. "(?i)" holds until the group around it ends.
     * @returns {Expression}
     */
    function group() {
        const outer = ignoresCase;
        const flags = take(/^\?([imsU]*)(?:-([imsU]+))?([:)])/);
        if (flags?.[1].includes("i")) ignoresCase = true;
        if (flags?.[2]?.includes("i")) ignoresCase = false;
        if (flags?.[3] === ")") return { kind: "sequence", parts: [] };
        const ahead = flags ? null : take(/^\?([=!])/);
        if (!flags && !ahead && !take(/^\?P?<\w+>/) && rest.startsWith("?"))
            throw new SyntaxError(`the page does not take groups that begin (${rest.slice(0, 3)}`);
        const inside = choice();
        if (!take(/^\)/)) throw new SyntaxError("missing closing parenthesis");
        ignoresCase = outer;
        return ahead ? { kind: "ahead", part: inside, isWanted: ahead[1] === "=" } : inside;
    }

    /** @returns {Expression} */
    function item() {
        if (REPEAT.test(rest))
            throw new SyntaxError("quantifier does not follow a repeatable item");
        if (take(/^\(/)) return group();
        const source = take(ONE_LETTER)?.[0];
        if (!source)
            throw new SyntaxError(
                rest === "\\"
                    ? "\\ at end of pattern"
                    : "missing terminating ] for character class",
            );
        const which = POSITIONS[source];
        if (which) return { kind: "position", which };
        return { kind: "letter", fits: letterTest(source, ignoresCase) };
    }

    /** @returns {Expression} */
    function repeatedItem() {
        const part = item();
        const repeat = take(REPEAT);
        if (!repeat) return part;
        const [, sign, from, comma, to] = repeat;
        const least = sign ? Number(sign === "+") : Number(from);
        const most = sign === "?" ? 1 : to ? Number(to) : sign || comma ? Infinity : least;
        if (most < least) throw new SyntaxError("numbers out of order in {} quantifier");
        if (least > MOST_REPEATS) throw new SyntaxError("number too big in {} quantifier");
        return { kind: "repeat", part, least, most };
    }

    /** @returns {Expression} */
    function choice() {
        /** @type {Expression[]} */
        const choices = [];
        do {
            const parts = [];
            while (rest && !"|)".includes(rest[0])) parts.push(repeatedItem());
            choices.push({ kind: "sequence", parts });
        } while (take(/^\|/));
        return { kind: "choice", parts: choices };
    }

    if (text.split("(").length > MOST_GROUPS) throw new SyntaxError("it is too large");
    const whole = choice();
    if (rest) throw new SyntaxError("unmatched closing parenthesis");
    return whole;
}
