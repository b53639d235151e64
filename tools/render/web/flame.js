// The flame graph: pointing, zooming and the keyboard. flame_paint.js draws it.
import { fill, find, html, onKey, part } from "heaptally/dom.js";
import { ROW_HEIGHT, layOut, markUnseenMatches, paint } from "heaptally/flame_paint.js";
import { counted } from "heaptally/format.js";
import { showSearchNote } from "heaptally/search_note.js";
import { describeNode, hideTooltip, isTap, showTooltip } from "heaptally/tooltip.js";

/** @import { Box } from "heaptally/flame_paint.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { TreeNode } from "heaptally/tree.js" */

const NOTHING_TO_SHOW = "Nothing to show for this type, moment and filters";

const scroller = part("flame");
const graph = part("flame-graph");
const marker = part("flame-marker");
const canvas = find("flame-canvas", HTMLCanvasElement);

export class Flame {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        this.zoomed = model.tree.root;
        this.zoomedAddress = "";
        /** Where the keyboard is. */
        this.cursor = model.tree.root;
        /** @type {Box[][]} */
        this.rows = [];
        this.width = 0;
        /** Whether the outline follows the keyboard, and not the pointer. */
        this.isAtCursor = false;

        scroller.addEventListener("scroll", () => this.paint());
        scroller.addEventListener("keydown", (event) => this.press(event));
        scroller.addEventListener("focus", () => {
            if (scroller.matches(":focus-visible")) this.moveTo(this.cursor);
        });
        scroller.addEventListener("blur", () => this.point(undefined));
        canvas.addEventListener("pointermove", (event) => this.point(this.boxAt(event), event));
        canvas.addEventListener("pointerleave", () => this.point(undefined));
        // The second click of a double one would land on the new zoom, and undo it.
        canvas.addEventListener(
            "click",
            (event) => event.detail > 1 || this.click(this.boxAt(event), event),
        );
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
        new ResizeObserver(() => {
            if (scroller.clientWidth === this.width) this.paint();
            else this.draw();
        }).observe(scroller);
    }

    /** @param {Model} model */
    show(model) {
        const { tree, view } = model;
        const [oldTree, oldZoom] = [this.model.tree, this.model.view.zoom];
        if (tree !== oldTree) this.cursor = tree.nodeAt(oldTree.addressOf(this.cursor));
        if (tree !== oldTree || this.zoomedAddress !== view.zoom)
            this.zoomed = tree.nodeAt(view.zoom);
        this.zoomedAddress = view.zoom;
        const isNewZoom = view.zoom !== oldZoom || !this.rows.length;
        this.model = model;
        const wasPointing = !marker.hidden;
        marker.hidden = true;
        part("flame-empty").hidden = tree.root.weight > 0;
        part("flame-empty").textContent = `${model.whyUnknown || NOTHING_TO_SHOW}.`;
        part("reset-zoom").hidden = this.zoomed === tree.root;
        showSearchNote(model, this.zoomed, this.update);
        this.draw(isNewZoom);
        if (wasPointing && this.isAtCursor) this.point(this.boxOf(this.cursor));
    }

    draw(scrollToZoomed = false) {
        this.width = scroller.clientWidth;
        this.rows = layOut(this.model.tree, this.zoomed, this.width);
        markUnseenMatches(this.model, this.rows);
        graph.style.height = `${this.rows.length * ROW_HEIGHT}px`;
        // Slivers often go much deeper than all else, and should not leave the card half empty.
        const isWide = (/** @type {Box} */ box) => box.width > this.width / 100;
        const wideRows = this.rows.findLastIndex((row) => row.some(isWide)) + 1;
        scroller.style.setProperty("--needed", `${(wideRows + 1.5) * ROW_HEIGHT}px`);
        if (scrollToZoomed) scroller.scrollTop = (this.zoomed.depth - 3) * ROW_HEIGHT;
        this.paint();
    }

    paint() {
        canvas.style.height = `${scroller.clientHeight}px`;
        paint(canvas, this.model, this.rows, this.zoomed, scroller.scrollTop);
    }

    /** @param {MouseEvent} event */
    boxAt({ clientX, clientY }) {
        const { left, top } = graph.getBoundingClientRect();
        const row = this.rows[Math.floor((clientY - top) / ROW_HEIGHT)] ?? [];
        return row.find(({ x, width }) => x <= clientX - left && clientX - left < x + width);
    }

    /**
     * Outlines a box and describes it, at the pointer or else under the box.
     * @param {Box | undefined} box
     * @param {MouseEvent} [pointer]
     */
    point(box, pointer) {
        marker.hidden = !box;
        this.isAtCursor = !pointer;
        canvas.classList.toggle("pointing", Boolean(box));
        if (!box) return hideTooltip();
        const y = (box.node.depth + (box.narrow ? 1 : 0)) * ROW_HEIGHT;
        Object.assign(marker.style, {
            left: `${box.x}px`,
            top: `${y}px`,
            width: `${Math.max(1, box.width - 1)}px`,
        });
        if (pointer) return showTooltip(pointer.clientX, pointer.clientY, this.describe(box));
        const { left, bottom } = marker.getBoundingClientRect();
        showTooltip(left, bottom - 8, this.describe(box));
        fill(part("flame-status"), this.describe(box));
    }

    /** @param {Box} box */
    describe({ node, narrow }) {
        const { model } = this;
        if (narrow)
            return [
                html("div", { class: "name" }, counted(narrow.length, "narrow frame")),
                html("div", { class: "quiet" }, "Click for the widest of them."),
            ];
        return describeNode(model, model.tree, node);
    }

    /**
     * @param {Box | undefined} box
     * @param {MouseEvent} event
     */
    click(box, event) {
        if (!box) return;
        const node = box.narrow?.[0] ?? box.node;
        this.zoomTo(node === this.zoomed ? (node.parent ?? node) : node);
        this.point(isTap(event) ? this.boxOf(node) : undefined);
    }

    /** @param {TreeNode} node */
    zoomTo(node) {
        this.cursor = this.zoomed = node;
        this.zoomedAddress = this.model.tree.addressOf(node);
        this.update({ zoom: this.zoomedAddress });
    }

    /** @param {TreeNode | undefined} node */
    boxOf(node) {
        return node && this.rows[node.depth]?.find((box) => box.node === node && !box.narrow);
    }

    /** @param {TreeNode | undefined} node */
    moveTo(node) {
        const box = this.boxOf(node) ?? this.boxOf(this.cursor) ?? this.boxOf(this.zoomed);
        if (box) this.cursor = box.node;
        this.point(box);
        marker.scrollIntoView({ block: "nearest" });
        this.point(box); // the tooltip goes where the box now is
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const {
            cursor,
            zoomed,
            model: { tree },
        } = this;
        const row = (this.rows[cursor.depth] ?? []).filter((box) => !box.narrow);
        const index = row.findIndex((box) => box.node === cursor);
        const below = this.rows[cursor.depth + 1]?.find((box) => box.node.parent === cursor);
        const zoom = (/** @type {TreeNode} */ node) => {
            this.zoomTo(node);
            this.moveTo(node);
        };
        onKey(event, {
            ArrowUp: () => this.moveTo(cursor.parent),
            ArrowDown: () => this.moveTo(below?.node),
            ArrowLeft: () => this.moveTo(row[index - 1]?.node),
            ArrowRight: () => this.moveTo(row[index + 1]?.node),
            Enter: () => zoom(cursor),
            Backspace: () => zoom(zoomed.parent ?? zoomed),
            Escape: () => zoom(tree.root),
        });
    }
}
