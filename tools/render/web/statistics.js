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
     * @param {import("heaptally/sides.js").Sides} sides
     */
    constructor({ unit }, { rates, isIncrease }) {
        const stepsByRate = unit === "bytes" || unit === "nanoseconds";
        const measures = rates.map((rate) => ({ stepsByRate, rate: rate ?? 0 }));
        this.isIncrease = isIncrease;
        this.areKnown = !rates.includes(null);
        this.measure = measures[0];
        this.baseMeasure = measures.at(1);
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
