// Intervals for sums of sampled values. A reader can ask about any set of stacks between any two
// dumps, so they cannot be worked out beforehand. This mirrors tools/analysis/stats/estimate.c,
// function for function, and the reasons for each step and constant are given there.
// tests/e2e/page/test_figures.py checks that the two agree.

/**
 * The sampling noise in a sum of values of one sign, as in `struct noise`.
 * @typedef {{variance: number, weightedStep: number, weightedSize: number}} Noise
 */
/** @typedef {{amount: number, gains: Noise, losses: Noise}} Estimate */
/** @typedef {{rate: number, stepsByRate: boolean}} Measure How one dump was sampled. */
/** @typedef {{low: number, high: number}} Interval */

export const Z_95 = 1.959964;
const FEW_PICKS = 10;
const MANY_PICKS = 25;
const MISS_CHANCE = 0.01;
const MISS_ALLOWANCE = 0.7;
const FALSE_ALARM_CHANCE = 0.02;
const VARIANCE_RESOLUTION = 1e-4;

/** @type {Noise} */
const NO_NOISE = { variance: 0, weightedStep: 0, weightedSize: 0 };

/**
 * What a cumulative total gained between two moments of one run. The earlier noise cancels.
 * @param {{amount: number, gains: Noise}} earlier
 * @param {{amount: number, gains: Noise}} later
 * @returns {Estimate}
 */
export function estimateIncrease(earlier, later) {
    const amount = later.amount - earlier.amount;
    const increase = { amount, gains: NO_NOISE, losses: NO_NOISE };
    const larger = amount > 0 ? later : earlier;
    const whole = larger.gains;
    if (amount === 0 || whole.variance === 0) return increase;
    let share = Math.abs(later.gains.variance - earlier.gains.variance) / whole.variance;
    if (share < VARIANCE_RESOLUTION)
        share = Math.min(VARIANCE_RESOLUTION, Math.abs(amount / larger.amount));
    increase[amount > 0 ? "gains" : "losses"] = {
        variance: share * whole.variance,
        weightedStep: share * whole.weightedStep,
        weightedSize: share * whole.weightedSize,
    };
    return increase;
}

/** @type {(shape: number, z: number) => number} */
function gammaQuantile(shape, z) {
    if (shape <= 0) return 0;
    const root = 1 - 1 / (9 * shape) + z / (3 * Math.sqrt(shape));
    return root > 0 ? shape * root ** 3 : 0;
}

/** @param {Noise} noise */
function typicalStep({ weightedStep, variance }) {
    return weightedStep > 0 ? weightedStep / variance : 0;
}

/** @type {(noise: Noise, measure: Measure) => number} */
function unseenStep(noise, { stepsByRate, rate }) {
    return Math.max(stepsByRate ? rate : Number(rate > 0), typicalStep(noise));
}

/** @type {(noise: Noise, measure: Measure, other: Noise, otherMeasure?: Measure) => number} */
function unseenStepBeside(noise, measure, other, otherMeasure) {
    const step = unseenStep(noise, measure);
    if (measure.stepsByRate || !otherMeasure) return step;
    if (otherMeasure.rate === 0) return noise.variance > 0 ? step : Math.max(step, measure.rate);
    return Math.max(step, (typicalStep(other) * measure.rate) / otherMeasure.rate);
}

/** @type {(noise: Noise, step: number) => number} */
function picks({ variance }, step) {
    return step > 0 ? variance / (step * step) : 0;
}

/** @param {number} count */
function caution(count) {
    return 1 - 0.5 * Math.min(1, Math.max(0, (count - FEW_PICKS) / (MANY_PICKS - FEW_PICKS)));
}

/** @type {(noise: Noise, z: number, care: number) => number} */
function marginBelow(noise, z, care) {
    const step = typicalStep(noise);
    const count = picks(noise, step);
    const shape = count + 1 - care - Math.max(0, (3 - count) / 2);
    return step * Math.max(0, count - gammaQuantile(shape, -z));
}

/** @type {(noise: Noise, step: number, z: number, care: number) => number} */
function marginAbove(noise, step, z, care) {
    const count = picks(noise, step);
    const margin = step * (gammaQuantile(count + care, z) - count);
    const size = noise.variance > 0 ? noise.weightedSize / noise.variance : 0;
    if (noise.variance <= MISS_CHANCE * size * size) return margin;
    return Math.max(margin, z * Math.sqrt(noise.variance) + MISS_ALLOWANCE * size);
}

/**
 * The interval of `after` less `before`, at `z` standard errors.
 * @param {Estimate} change
 * @param {Measure | undefined} before
 * @param {Measure} after
 * @param {number} z
 * @returns {Interval}
 */
export function changeInterval({ amount, gains, losses }, before, after, z) {
    const gainStep = unseenStepBeside(gains, after, losses, before);
    const lossStep = before ? unseenStepBeside(losses, before, gains, after) : 0;
    const care = caution(picks(gains, gainStep) + picks(losses, lossStep));
    let below = marginBelow(gains, z, care);
    let above = marginAbove(gains, gainStep, z, care);
    if (before) {
        below = Math.hypot(below, marginAbove(losses, lossStep, z, care));
        above = Math.hypot(above, marginBelow(losses, z, care));
    }
    return { low: amount - below, high: amount + above };
}

/**
 * The 95% interval of a sum of one dump's samples.
 * @param {Estimate} estimate
 * @param {Measure} measure
 * @returns {Interval}
 */
export function estimateInterval(estimate, measure) {
    if (estimate.losses.variance > 0 || estimate.amount < 0)
        return changeInterval(estimate, measure, measure, Z_95);
    const { low, high } = changeInterval(estimate, undefined, measure, Z_95);
    return { low: Math.max(0, low), high };
}

/**
 * The chance that a normal variable is more than `z` standard errors out, on either side.
 * JavaScript has no erfc, so this is Laplace's continued fraction, which is good from 1 upwards.
 * @param {number} z
 */
function chanceBeyond(z) {
    let denominator = z;
    for (let term = 200; term > 0; term--) denominator = z + term / denominator;
    return (Math.sqrt(2 / Math.PI) * Math.exp((-z * z) / 2)) / denominator;
}

/**
 * The `z` at which pure noise puts 0 outside any of `rows` intervals less than 1 time in 20.
 * @param {number} rows
 */
export function significanceZ(rows) {
    const chance = FALSE_ALARM_CHANCE / Math.max(1, rows);
    let [low, high] = [0, 10];
    while (high - low > 1e-6) {
        const z = (low + high) / 2;
        if (chanceBeyond(z) > chance) low = z;
        else high = z;
    }
    return high;
}
