// What people type into the search and filter boxes.

/**
 * Matches text that holds `pattern` as it stands, or as a regular expression. So both
 * `operator[]` and `^dict(Add|Expand)` do what was meant.
 * @param {string} pattern
 * @param {"" | "i"} flags
 * @returns {(text: string) => boolean}
 */
export function matcher(pattern, flags) {
    const literal = new RegExp(escape(pattern), flags);
    try {
        const expression = new RegExp(pattern, flags);
        return (text) => literal.test(text) || expression.test(text);
    } catch {
        return (text) => literal.test(text);
    }
}

/** @param {string} text */
function escape(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * A pattern for one name and no other.
 * @param {string} name
 */
export function exactly(name) {
    return `^${escape(name)}$`;
}

/**
 * @param {string} pattern
 * @param {string} name
 * @returns {string} a pattern that also matches the function
 */
export function orExactly(pattern, name) {
    return pattern ? `${pattern}|${exactly(name)}` : exactly(name);
}
