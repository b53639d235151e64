// The one tooltip, and what it says of a function.
import { fill, html, part } from "heaptally/dom.js";
import { amount, baseName, exact, percent, signed } from "heaptally/format.js";
import { after, before, change } from "heaptally/tally.js";

/** @import { Child } from "heaptally/dom.js" */
/** @import { Model } from "heaptally/model.js" */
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

/**
 * Gives an element a tooltip, for the pointer and for the keyboard.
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
 * "11.9 MiB to 13.0 MiB", "exact" or "unknown".
 * @param {Model} model
 * @param {Tally} tally
 */
export function intervalText({ intervals, comparing, type }, tally) {
    const interval = intervals.of(tally);
    const format = comparing ? signed : amount;
    if (!interval) return "unknown";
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
    const interval = ["95% interval", intervalText(model, tally)];
    if (!model.comparing)
        return [["Total", html("b", {}, amount(after(tally), unit)), digits], interval];
    return [
        ["Before", amount(before(tally), unit)],
        ["After", amount(after(tally), unit)],
        ["Change", html("b", {}, signed(change(tally), unit)), digits],
        interval,
    ];
}

export const TREND_TITLES = {
    grew: "Grew",
    shrank: "Shrank",
    noise: "Within sampling noise",
    same: "No change",
};

/**
 * @param {Model} model
 * @param {import("heaptally/stacks.js").Place | undefined} place Undefined for all stacks.
 * @param {Tally} total
 * @param {Tally} self
 * @returns {Child[]}
 */
export function describePlace(model, place, total, self) {
    const where = place && [place.source, baseName(place.module)].filter(Boolean).join(" · ");
    const rows = amountTerms(model, total);
    if (!model.comparing) rows.push(["Share", percent(after(total), after(model.selection.total))]);
    rows.push(["Self", (model.comparing ? signed : amount)(change(self), model.type.unit)]);
    const trend = model.comparing && model.intervals.trend(total, model.selection.stackCount);
    return [
        html("div", { class: "name" }, place?.name ?? "All stacks"),
        where && html("div", { class: "quiet where" }, where),
        terms(rows),
        trend && html("span", { class: `badge ${trend}` }, TREND_TITLES[trend]),
    ];
}
