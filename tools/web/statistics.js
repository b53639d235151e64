// Intervals and significance. None is worked out here: this calls the command's own C code, which
// tools/page/statistics_wasm.c makes available as WebAssembly.
import { fromBase64 } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { BEFORE, change } from "heaptally/tally.js";

/** @import { Tally } from "heaptally/tally.js" */

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {() => number} exchange
 * @property {(isBytes: boolean, rate: number) => void} interval
 * @property {(isBytes: boolean, before: number, after: number, z: number) => void} changeInterval
 * @property {() => void} increase
 * @property {() => number} z95
 * @property {(rows: number) => number} significanceZ
 */

const { instance } = await WebAssembly.instantiate(fromBase64(part("statistics").textContent));
const code = /** @type {Exports} */ (instance.exports);
const ESTIMATE_SIZE = BEFORE;
const exchange = new Float64Array(code.memory.buffer, code.exchange(), 2 * ESTIMATE_SIZE + 2);
const given = exchange.subarray(0, ESTIMATE_SIZE);
const earlier = exchange.subarray(ESTIMATE_SIZE, 2 * ESTIMATE_SIZE);
const result = exchange.subarray(2 * ESTIMATE_SIZE);

/**
 * @param {Float64Array} from
 * @param {Float64Array} to
 */
function copyEstimate(from, to) {
    for (let field = 0; field < ESTIMATE_SIZE; field++) to[field] = from[field];
}

/**
 * Turns a cumulative total into what it has gained since another moment of the same run.
 * @param {Tally} total
 * @param {Tally} since
 */
export function keepIncrease(total, since) {
    copyEstimate(total, given);
    copyEstimate(since, earlier);
    code.increase();
    copyEstimate(given, total);
}

export class Intervals {
    /**
     * @param {import("heaptally/data.js").SampleType} type
     * @param {number} dump
     * @param {number} base -1 for none
     */
    constructor({ unit, rates }, dump, base) {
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
        copyEstimate(tally, given);
        if (this.isComparison) code.changeInterval(this.isBytes, this.baseRate, this.rate, z);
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
