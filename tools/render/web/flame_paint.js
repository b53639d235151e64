// Lays a call tree out as boxes, and paints them on a canvas.
import { PYTHON_MODULE } from "heaptally/data.js";
import { amount, shortened, signed } from "heaptally/format.js";
import { after, before, change } from "heaptally/tally.js";
import { ROOT, pathTo } from "heaptally/tree.js";

/** @import { Model } from "heaptally/model.js" */
/** @import { Tree, TreeNode } from "heaptally/tree.js" */

/**
 * @typedef {object} Box
 * @property {TreeNode} node For a box of `narrow` nodes, their parent.
 * @property {number} x
 * @property {number} width
 * @property {TreeNode[]} [narrow] Nodes that are too narrow for a box each.
 * @property {boolean} [hidesMatch] What is sought lies under it, in a frame that has no box.
 */

export const ROW_HEIGHT = 21;
const NARROWEST = 2;
const NARROWEST_WITH_TEXT = 30;
const PADDING = 5;
const SHADES = 4;
const MATCH_STRIP_HEIGHT = 4;

/**
 * The boxes of each row, from left to right, with `zoomed` as wide as the graph.
 * @param {Tree} tree
 * @param {TreeNode} zoomed
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOut(tree, zoomed, width) {
    /** @type {Box[][]} */
    const rows = pathTo(zoomed).map((node) => [{ node, x: 0, width }]);
    const scale = zoomed.weight && width / zoomed.weight;
    for (;;) {
        /** @type {Box[]} */
        const row = [];
        for (const box of rows[rows.length - 1])
            if (!box.narrow) addChildren(row, tree, box, scale);
        if (!row.length) return rows;
        rows.push(row);
    }
}

/**
 * @param {Box[]} row
 * @param {Tree} tree
 * @param {Box} parent
 * @param {number} scale
 */
function addChildren(row, tree, parent, scale) {
    const children = tree.children(parent.node);
    let { x } = parent;
    for (const [index, node] of children.entries()) {
        const width = node.weight * scale;
        if (width < NARROWEST) {
            const narrow = children.slice(index);
            const rest = narrow.reduce((sum, each) => sum + each.weight, 0) * scale;
            if (rest >= NARROWEST / 2) row.push({ node: parent.node, x, width: rest, narrow });
            return;
        }
        row.push({ node, x, width });
        x += width;
    }
}

/**
 * For each stack that holds a match but shows none, marks its last box. The match may be too
 * narrow, folded away, or outside the zoom.
 * @param {Model} model
 * @param {Box[][]} rows
 */
export function markUnseenMatches({ matches, tree }, rows) {
    if (!matches) return;
    /** @type {(Box | undefined)[]} By place in `tree.sites`. */
    const lastBox = new Array(tree.sites.length);
    const isSeen = new Uint8Array(tree.sites.length);
    for (const box of rows.flat()) {
        for (const { from, to } of box.narrow ?? [box.node]) lastBox.fill(box, from, to);
        if (!box.narrow && matches.places[box.node.place])
            isSeen.fill(1, box.node.from, box.node.to);
    }
    lastBox.forEach((box, at) => {
        if (box && !isSeen[at] && matches.isSite[tree.sites[at]]) box.hidesMatch = true;
    });
}

/**
 * The name, in theme.css, of a box's colour.
 * @param {Model} model
 * @param {Box} box
 */
function colourOf(model, { node, narrow, hidesMatch }) {
    const { matches, selection, tree } = model;
    if (narrow) return hidesMatch ? "match" : "narrow";
    if (model.comparing) {
        const total = tree.total(node);
        const trend = model.intervals.trend(total, selection.stackCount);
        if (trend === "noise" || trend === "same") return "noise";
        const share = Math.abs(change(total) / (Math.max(before(total), after(total)) || 1));
        return `${trend}-${Math.min(SHADES - 1, Math.floor(Math.sqrt(share) * SHADES))}`;
    }
    if (node.place === ROOT) return "noise";
    if (matches?.places[node.place]) return "match";
    const { hash, module } = selection.stacks.places[node.place];
    if (module === PYTHON_MODULE) return `python-${hash % SHADES}`;
    return `${/\.so(\.|$)/.test(module) ? "library" : "program"}-${hash % SHADES}`;
}

/**
 * Writes the title, cut to fit, and the value too where there is room.
 * @param {CanvasRenderingContext2D} pen
 * @param {Model} model
 * @param {Box} box
 * @param {number} y
 * @param {number} letterWidth
 */
function write(pen, model, { node, narrow, x, width }, y, letterWidth) {
    const room = Math.floor((width - 2 * PADDING) / letterWidth);
    const { places } = model.selection.stacks;
    const title = narrow ? `${narrow.length} more` : (places[node.place]?.title ?? "all");
    pen.fillText(shortened(title, room), x + PADDING, y, width - 2 * PADDING);
    if (narrow || room < title.length + 11) return;
    const total = model.tree.total(node);
    const value = (model.comparing ? signed : amount)(change(total), model.type.unit);
    pen.globalAlpha *= 0.75;
    pen.fillText(value, x + width - PADDING - value.length * letterWidth, y);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Box[][]} rows
 * @param {TreeNode} zoomed
 * @param {number} scrolled How much of the graph is above the canvas.
 */
export function paint(canvas, model, rows, zoomed, scrolled) {
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const { width: fullWidth, height } = canvas.getBoundingClientRect();
    canvas.width = Math.round(fullWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);

    const style = getComputedStyle(canvas);
    /** @type {Record<string, string>} */
    const colours = {};
    const colour = (/** @type {string} */ name) =>
        (colours[name] ??= style.getPropertyValue(`--box-${name}`));
    pen.font = `${style.fontSize} ${style.fontFamily}`;
    pen.textBaseline = "middle";
    const letterWidth = pen.measureText("m").width; // the font is monospaced

    const end = Math.min(rows.length, Math.ceil((scrolled + height) / ROW_HEIGHT));
    for (let depth = Math.max(0, Math.floor(scrolled / ROW_HEIGHT)); depth < end; depth++) {
        const y = depth * ROW_HEIGHT - scrolled;
        for (const box of rows[depth]) {
            const name = colourOf(model, box);
            const isMissed =
                model.matches &&
                name !== "match" &&
                (box.narrow || !model.matches.places[box.node.place]);
            const isFaint = isMissed || depth < zoomed.depth;
            pen.globalAlpha = isFaint ? 0.35 : 1;
            pen.fillStyle = colour(name);
            const width = Math.max(1, box.width - 1);
            if (box.width < NARROWEST_WITH_TEXT) {
                pen.fillRect(box.x, y, width, ROW_HEIGHT - 1);
            } else {
                pen.beginPath();
                pen.roundRect(box.x, y, width, ROW_HEIGHT - 1, 3);
                pen.fill();
                pen.globalAlpha = isFaint || box.narrow ? 0.7 : 1;
                pen.fillStyle = colour("text");
                write(pen, model, box, y + ROW_HEIGHT / 2, letterWidth);
            }
            if (!box.hidesMatch) continue;
            pen.globalAlpha = 1;
            pen.fillStyle = colour("match-below");
            pen.fillRect(box.x, y + ROW_HEIGHT - 1 - MATCH_STRIP_HEIGHT, width, MATCH_STRIP_HEIGHT);
        }
    }
}
