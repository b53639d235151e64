// Numbers and times for people.

/** @type {Record<string, [number, string][] | undefined>} */
const SCALES = {
    bytes: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [1024 ** power, name]),
    nanoseconds: [
        [1, "ns"],
        [1e3, "µs"],
        [1e6, "ms"],
        [1e9, "s"],
        [60e9, "min"],
        [3600e9, "h"],
    ],
};
/** @type {[number, string][]} */
const PLAIN_SCALE = [
    [1, ""],
    [1e3, "k"],
    [1e6, "M"],
    [1e9, "G"],
    [1e12, "T"],
];

/** @type {Record<string, string | undefined>} */
const TYPE_TITLES = {
    inuse_space: "Bytes in use",
    inuse_objects: "Objects in use",
    alloc_space: "Bytes allocated",
    alloc_objects: "Objects allocated",
};

/** @param {string} name */
export function typeTitle(name) {
    return Object.hasOwn(TYPE_TITLES, name) ? String(TYPE_TITLES[name]) : name;
}

/**
 * The multiple of a unit that suits a value, and its name.
 * @param {number} value
 * @param {string} unit
 * @returns {[number, string]}
 */
export function scaleFor(value, unit) {
    const scale = (Object.hasOwn(SCALES, unit) && SCALES[unit]) || PLAIN_SCALE;
    return scale.findLast(([size]) => Math.abs(value) >= size) ?? scale[0];
}

/**
 * Three significant digits: "12.3 MiB".
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
    const [size, name] = scaleFor(value, unit);
    const scaled = Math.abs(value) / size;
    const digits = scaled.toFixed(size === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2);
    return `${value <= -0.5 ? "−" : ""}${digits} ${name}`.trimEnd();
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function signed(value, unit) {
    return (value >= 0.5 ? "+" : "") + amount(value, unit);
}

/**
 * Every digit: "12,897,484 bytes".
 * @param {number} value
 * @param {string} unit
 */
export function exact(value, unit) {
    return Math.round(value).toLocaleString("en-US") + (unit === "count" ? "" : ` ${unit}`);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
    const share = whole ? Math.abs((100 * part) / whole) : 0;
    return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${exact(count, "count")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
    return amount(ms * 1e6, "nanoseconds");
}

/** @param {number} ms */
export function clock(ms) {
    return new Date(ms).toLocaleTimeString("en-GB");
}

/** @param {number} ms */
export function day(ms) {
    return new Date(ms).toLocaleDateString("en-GB", { dateStyle: "medium" });
}

/** @param {number} ms */
export function moment(ms) {
    return `${day(ms)}, ${new Date(ms).toLocaleTimeString("en-GB", { timeZoneName: "short" })}`;
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}
