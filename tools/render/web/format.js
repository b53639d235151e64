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
        [86400e9, "d"],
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

/**
 * The largest multiple of a unit that a value reaches once it is rounded, and its name.
 * @param {number} value
 * @param {string} unit
 * @returns {[number, string]}
 */
export function scaleFor(value, unit) {
    const scale = (Object.hasOwn(SCALES, unit) && SCALES[unit]) || PLAIN_SCALE;
    return scale.findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? scale[0];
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
    const share = whole ? (100 * part) / whole : 0;
    if (share && Math.abs(share) < 0.05) return "<0.1%";
    return `${share.toFixed(1).replace("-", "−")}%`;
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
function day(ms) {
    return new Date(ms).toLocaleDateString("en-GB", { dateStyle: "medium" });
}

/**
 * How to write one of some times: with its date, unless they are all of one day.
 * @param {number[]} times 0 for one that is not known.
 * @returns {(ms: number) => string}
 */
export function clockFor(times) {
    const days = new Set(times.filter(Boolean).map((ms) => new Date(ms).toDateString()));
    const date = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
    return days.size > 1 ? (ms) => `${date.format(ms)} ${clock(ms)}` : clock;
}

/** @param {number} ms */
export function moment(ms) {
    return `${day(ms)}, ${new Date(ms).toLocaleTimeString("en-GB", { timeZoneName: "short" })}`;
}

// No qualifier ends at a dot in a file's or a host's name, or before the number of a Go closure.
const QUALIFIER_END = /::(?=[\w~])|\/(?=\w)|(?<! \S*)\.(?!so\b|func\d|\S*\/)(?=[A-Za-z_(])/g;

/**
 * A row's title as its function, and the file and line that may follow it.
 * @param {string} title
 */
export function splitTitle(title) {
    const at = title.search(/ (?:<[^<>]*>|\S+):\d+$/);
    return at > 0 ? [title.slice(0, at), title.slice(at)] : [title, ""];
}

/**
 * A title in at most `room` letters. Its packages, namespaces and classes give way first, since its
 * neighbours mostly share them, and then its file and line.
 * @param {string} title
 * @param {number} room
 * @returns {string}
 */
export function shortened(title, room) {
    if (title.length <= room) return title;
    const [name, line] = splitTitle(title);
    let isQualified = false;
    for (const qualifier of name.matchAll(QUALIFIER_END)) {
        const rest = name.slice(qualifier.index + qualifier[0].length) + line;
        if (rest.length < room) return `…${rest}`;
        isQualified = true;
    }
    if (line) return shortened(name, room);
    return isQualified ? `…${name.slice(name.length + 1 - room)}` : `${name.slice(0, room - 1)}…`;
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}
