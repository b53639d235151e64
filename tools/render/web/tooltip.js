// The one tooltip, and what it says of a function.
import { fill, html, part } from "heaptally/dom.js";
import { amount, baseName, exact, percent, shortened, signed } from "heaptally/format.js";
import { after, before, change } from "heaptally/tally.js";

/** @import { Child } from "heaptally/dom.js" */
/** @import { Model } from "heaptally/model.js" */
/** @import { Place } from "heaptally/stacks.js" */
/** @import { Tally } from "heaptally/tally.js" */

const GAP = 14;
const tooltip = part("tooltip");

/**
 * Shows the tooltip beside a point of the window, on whichever side has room.
 * @param {number} x
 * @param {number} y
 * @param {Child[]} content
 */
export function showTooltip(x, y, content) {
    fill(tooltip, content).hidden = false;
    const { width, height } = tooltip.getBoundingClientRect();
    const left = Math.min(x + GAP, document.documentElement.clientWidth - width - GAP);
    const top = y + GAP + height > innerHeight ? y - GAP - height : y + GAP;
    tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}

/** @type {PointerEvent | undefined} The last move, until the pointer leaves or a key is pressed. */
let pointer;
addEventListener("pointermove", (event) => (pointer = event));
addEventListener("keydown", () => (pointer = undefined), true);
document.documentElement.addEventListener("pointerleave", () => (pointer = undefined));

/**
 * The chart or a verdict may appear above the card that is being read, and browsers do not make up
 * for that at the top of a page. A new warning still pushes it down, so as to be seen.
 * @param {Element} card
 * @param {() => void} draw
 */
function holdingStill(card, draw) {
    const [top, warned] = [card.getBoundingClientRect().top, part("warnings").clientHeight];
    draw();
    const shift = card.getBoundingClientRect().top - top;
    if (!shift || !card.clientHeight || part("warnings").clientHeight > warned) return;
    // A page that is shorter than its window could not scroll.
    document.documentElement.style.minHeight = `${scrollY + shift + innerHeight}px`;
    scrollBy(0, shift);
}

/**
 * Draws new data, and brings the tooltip back for what is then under the pointer.
 * @param {() => void} draw
 */
export function keepingTooltip(draw) {
    if (!pointer) return draw();
    const { clientX, clientY } = pointer;
    const card = !tooltip.hidden && document.elementFromPoint(clientX, clientY)?.closest(".card");
    if (card) holdingStill(card, draw);
    else draw();
    const move = new PointerEvent("pointermove", { clientX, clientY, bubbles: true });
    document.elementFromPoint(clientX, clientY)?.dispatchEvent(move);
}

/**
 * A finger cannot point without pressing, so its click shows the tooltip too, until the next press.
 * @param {MouseEvent} event
 */
export function isTap(event) {
    return event instanceof PointerEvent && event.pointerType === "touch";
}
addEventListener("pointerdown", (event) => isTap(event) && hideTooltip());

/**
 * Gives an element a tooltip, for the pointer, a finger and the keyboard.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {() => Child[]} describe
 */
export function withTooltip(element, describe) {
    element.addEventListener("pointermove", (event) =>
        showTooltip(event.clientX, event.clientY, describe()),
    );
    element.addEventListener("focus", () => {
        const { left, width, bottom } = element.getBoundingClientRect();
        if (element.matches(":focus-visible"))
            showTooltip(left + width / 3, bottom - 8, describe());
    });
    element.addEventListener("click", (event) => {
        if (isTap(event)) showTooltip(event.clientX, event.clientY, describe());
    });
    element.addEventListener("pointerleave", hideTooltip);
    element.addEventListener("blur", hideTooltip);
    return element;
}

/** @param {Child[][]} rows A term and its value each. */
export function terms(rows) {
    return html(
        "dl",
        {},
        ...rows.flatMap(([term, ...value]) => [html("dt", {}, term), html("dd", {}, ...value)]),
    );
}

/**
 * "11.9 MiB to 13.0 MiB" or "exact"; empty where the sampling is not known.
 * @param {Model} model
 * @param {Tally} tally
 */
export function intervalText({ intervals, comparing, type }, tally) {
    const interval = intervals.of(tally);
    const format = comparing ? signed : amount;
    if (!interval) return "";
    if (interval.low === interval.high) return "exact";
    return `${format(interval.low, type.unit)} to ${format(interval.high, type.unit)}`;
}

/**
 * An amount, or a change, with every digit and with its interval.
 * @param {Model} model
 * @param {Tally} tally
 * @returns {Child[][]} for `terms`
 */
export function amountTerms(model, tally) {
    const { unit } = model.type;
    const digits = html("span", { class: "quiet" }, ` ${exact(change(tally), unit)}`);
    const interval = model.intervals.areKnown ? [["95% interval", intervalText(model, tally)]] : [];
    if (!model.comparing)
        return [["Total", html("b", {}, amount(after(tally), unit)), digits], ...interval];
    return [
        ["Before", amount(before(tally), unit)],
        ["After", amount(after(tally), unit)],
        ["Change", html("b", {}, signed(change(tally), unit)), digits],
        ...interval,
    ];
}

const TREND_TITLES = {
    grew: "Grew",
    shrank: "Shrank",
    noise: "Within sampling noise",
    same: "No change",
};
// Seen from a later dump, a leak is smaller in an earlier one. It has not shrunk.
const BACKWARDS_TITLES = { ...TREND_TITLES, grew: "Was larger", shrank: "Was smaller" };

/**
 * @param {Model} model
 * @param {keyof typeof TREND_TITLES} trend
 */
export function trendTitle({ isBackwards }, trend) {
    return (isBackwards ? BACKWARDS_TITLES : TREND_TITLES)[trend];
}

/**
 * @param {Model} model
 * @param {Place | undefined} place Undefined for all stacks.
 * @param {Tally} total
 * @param {Tally} self
 * @param {Place} [owner] The callee whose `self` it is, for a caller.
 * @returns {Child[]}
 */
export function describePlace(model, place, total, self, owner) {
    const where = place && [place.source, baseName(place.module)].filter(Boolean).join(" · ");
    const rows = amountTerms(model, total);
    if (!model.comparing) rows.push(["Share", percent(after(total), after(model.selection.total))]);
    rows.push([
        "Self",
        (model.comparing ? signed : amount)(change(self), model.type.unit),
        owner &&
            html("span", { class: "quiet" }, ` of ${shortened(owner.name, 40)}, called this way`),
    ]);
    const trend = model.comparing && model.intervals.trend(total, model.selection.stackCount);
    return [
        html("div", { class: "name" }, place?.name ?? "All stacks"),
        where && html("div", { class: "quiet where" }, where),
        terms(rows),
        trend && html("span", { class: `badge ${trend}` }, trendTitle(model, trend)),
    ];
}

/**
 * @param {Model} model
 * @param {import("heaptally/tree.js").Tree} tree
 * @param {import("heaptally/tree.js").TreeNode} node
 */
export function describeNode(model, tree, node) {
    const { places } = model.selection.stacks;
    const owner = tree.ownerOfSelf(node);
    const callee = owner === node ? undefined : places[owner.place];
    return describePlace(model, places[node.place], tree.total(node), tree.self(node), callee);
}
