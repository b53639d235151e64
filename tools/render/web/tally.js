// A tally is what is known of some stacks in a comparison: the change, the sampling noise in it,
// and the amount before. A single dump is compared with nothing. Tallies add up number by number.

/** @typedef {Float64Array} Tally */

// Where each number is. GAINS and LOSSES each begin the three numbers of a Noise of estimate.js.
export const CHANGE = 0;
export const GAINS = 1;
export const LOSSES = 4;
export const BEFORE = 7;
export const NOISE_SIZE = 3;
export const TALLY_SIZE = 8;

/** @param {Tally} tally */
export const change = (tally) => tally[CHANGE];
/** @param {Tally} tally */
export const before = (tally) => tally[BEFORE];
/** @param {Tally} tally */
export const after = (tally) => tally[BEFORE] + tally[CHANGE];

/**
 * @param {Float64Array} tallies Many, end to end.
 * @param {number} index
 * @returns {Tally}
 */
export function tallyAt(tallies, index) {
    return tallies.subarray(index * TALLY_SIZE, (index + 1) * TALLY_SIZE);
}

/**
 * Adds one of `tallies` to one of `sums`.
 * @param {Float64Array} sums
 * @param {number} sum
 * @param {Float64Array} tallies
 * @param {number} index
 */
export function addTally(sums, sum, tallies, index) {
    for (let field = 0; field < TALLY_SIZE; field++)
        sums[sum * TALLY_SIZE + field] += tallies[index * TALLY_SIZE + field];
}
