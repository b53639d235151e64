// The interval and the significance of any tally, for the type and the dumps that are shown.
import {
    Z_95,
    changeInterval,
    estimateIncrease,
    estimateInterval,
    significanceZ,
} from "heaptally/estimate.js";
import { GAINS, LOSSES, after, before, change } from "heaptally/tally.js";

/** @import { Tally } from "heaptally/tally.js" */

/**
 * @param {Tally} tally
 * @param {number} side GAINS or LOSSES
 */
function noiseOf(tally, side) {
    return { variance: tally[side], weightedStep: tally[side + 1], weightedSize: tally[side + 2] };
}

export class Intervals {
    /**
     * @param {import("heaptally/data.js").SampleType} type
     * @param {number} dump
     * @param {number} base -1 for none
     * @param {boolean} isIncrease Both dumps are of one run, and the type is cumulative.
     */
    constructor({ unit, rates }, dump, base, isIncrease) {
        const stepsByRate = unit === "bytes" || unit === "nanoseconds";
        this.isIncrease = isIncrease;
        this.areKnown = rates[dump] !== null && rates[base] !== null;
        this.measure = { stepsByRate, rate: rates[dump] ?? 0 };
        this.baseMeasure = base < 0 ? undefined : { stepsByRate, rate: rates[base] ?? 0 };
        /** @type {number[]} */
        this.zByTests = [];
    }

    /**
     * The interval of a tally's change, or of its amount when there is one dump.
     * @param {Tally} tally
     */
    of(tally, z = Z_95) {
        if (!this.areKnown) return undefined;
        const [gains, losses] = [noiseOf(tally, GAINS), noiseOf(tally, LOSSES)];
        // For an increase, the tally holds the noise of each dump's whole total.
        const estimate = this.isIncrease
            ? estimateIncrease(
                  { amount: before(tally), gains: losses },
                  { amount: after(tally), gains },
              )
            : { amount: change(tally), gains, losses };
        return this.baseMeasure
            ? changeInterval(estimate, this.baseMeasure, this.measure, z)
            : estimateInterval(estimate, this.measure);
    }

    /**
     * @param {Tally} tally
     * @param {number} [tests] How many are judged side by side; left out for a lone total.
     */
    trend(tally, tests) {
        if (change(tally) === 0) return "same";
        const z = tests ? (this.zByTests[tests] ??= significanceZ(tests)) : undefined;
        const interval = this.of(tally, z);
        if (interval && interval.low <= 0 && interval.high >= 0) return "noise";
        return change(tally) > 0 ? "grew" : "shrank";
    }
}
