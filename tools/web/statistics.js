// Intervals and significance. None is worked out here: this calls the command's own C code, which
// tools/page/statistics_wasm.c makes available as WebAssembly.
import { fromBase64 } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { TALLY_SIZE, change } from "heaptally/tally.js";

/** @import { Tally } from "heaptally/tally.js" */

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {() => number} exchange
 * @property {(isBytes: boolean, rate: number) => void} interval
 * @property {(isBytes: boolean, rate: number, baseRate: number, isIncrease: boolean,
 *             z: number) => void} changeInterval
 * @property {() => number} z95
 * @property {(rows: number) => number} significanceZ
 */

const { instance } = await WebAssembly.instantiate(fromBase64(part("statistics").textContent));
const code = /** @type {Exports} */ (instance.exports);
const given = new Float64Array(code.memory.buffer, code.exchange(), TALLY_SIZE);
const result = new Float64Array(code.memory.buffer, given.byteOffset + given.byteLength, 2);

export class Intervals {
    /**
     * @param {import("heaptally/data.js").SampleType} type
     * @param {number} dump
     * @param {number} base -1 for none
     * @param {boolean} isIncrease Both dumps are of one run, and the type is cumulative.
     */
    constructor({ unit, rates }, dump, base, isIncrease) {
        this.isIncrease = isIncrease;
        this.isBytes = unit === "bytes";
        this.isComparison = base >= 0;
        this.areKnown = rates[dump] !== null && rates[base] !== null;
        this.rate = rates[dump] ?? 0;
        this.baseRate = rates[base] ?? 0;
        /** @type {number[]} */
        this.zByTests = [];
    }

    /**
     * The interval of a tally's change, or of its amount when there is one dump.
     * @param {Tally} tally
     */
    of(tally, z = code.z95()) {
        if (!this.areKnown) return undefined;
        given.set(tally);
        if (this.isComparison)
            code.changeInterval(this.isBytes, this.rate, this.baseRate, this.isIncrease, z);
        else code.interval(this.isBytes, this.rate);
        return { low: result[0], high: result[1] };
    }

    /**
     * @param {Tally} tally
     * @param {number} [tests] How many are judged side by side; left out for a lone total.
     */
    trend(tally, tests) {
        if (change(tally) === 0) return "same";
        const z = tests ? (this.zByTests[tests] ??= code.significanceZ(tests)) : undefined;
        const interval = this.of(tally, z);
        if (interval && interval.low <= 0 && interval.high >= 0) return "noise";
        return change(tally) > 0 ? "grew" : "shrank";
    }
}
