// A small hash, for colours and for the addresses of boxes. Shared links depend on it.

/**
 * @param {number} hash
 * @param {number} next
 */
export function mix(hash, next) {
    const product = Math.imul(hash ^ next, 0x9e3779b1);
    return (product ^ (product >>> 15)) >>> 0;
}

/** @param {string} text */
export function hashOf(text) {
    let hash = 1;
    for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
    return hash;
}
