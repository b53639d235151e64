// The table of functions. A row opens into its callees, top-down, or its callers, bottom-up.
import {
    bar,
    button,
    html,
    nameElement,
    onKey,
    part,
    recycledMark,
    refill,
} from "heaptally/dom.js";
import { amount, counted, percent, signed } from "heaptally/format.js";
import { exactly, orExactly } from "heaptally/patterns.js";
import { remembered } from "heaptally/remembered.js";
import { after, before, change } from "heaptally/tally.js";
import { describeNode, describePlace, intervalText, withTooltip } from "heaptally/tooltip.js";
import { Tree } from "heaptally/tree.js";

/** @import { Model } from "heaptally/model.js" */
/** @import { Tally } from "heaptally/tally.js" */
/** @import { TreeNode } from "heaptally/tree.js" */

/** @typedef {{place: number, self: Tally, total: Tally, tree?: Tree, node?: TreeNode}} Row */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [sort] Its name in the address.
 * @property {string} [kind] A class for its heading.
 * @property {(row: Row) => number} [size] Sorts the largest first.
 * @property {(row: Row) => HTMLElement} cell
 */

const FIRST_ROWS = 15;
const MORE_ROWS = 100;

/**
 * @param {Model} model
 * @returns {Column[]} all but the function's
 */
function columnsFor(model) {
    const {
        type: { unit },
        selection,
        intervals,
        table,
    } = model;
    const cell = (/** @type {string} */ text, kind = "") => html("td", { class: kind }, text);
    /** @type {Column} */
    const intervalColumn = {
        title: "95% interval",
        kind: "interval",
        cell: ({ self }) =>
            cell(before(self) || after(self) ? intervalText(model, self) : "", "interval quiet"),
    };
    const interval = intervals.areKnown ? [intervalColumn] : [];
    if (!model.comparing) {
        const whole = after(selection.total);
        /** @type {(title: string, sort: "self" | "total") => Column[]} */
        const sized = (title, sort) => [
            {
                title,
                sort,
                size: (row) => Math.abs(after(row[sort])),
                cell: (row) =>
                    cell(amount(after(row[sort]), unit), after(row[sort]) ? "" : "quiet"),
            },
            {
                title: "Share",
                kind: "share",
                cell: (row) =>
                    html(
                        "td",
                        { class: "share quiet" },
                        bar(after(row[sort]) / whole),
                        percent(after(row[sort]), whole),
                    ),
            },
        ];
        return [...sized("Self", "self"), ...interval, ...sized("Total", "total")];
    }
    /** @type {(title: string, sort: string, value: (tally: Tally) => number) => Column} */
    const side = (title, sort, value) => ({
        title,
        sort,
        size: (row) => value(row.self),
        cell: (row) => cell(amount(value(row.self), unit)),
    });
    /** @type {(title: string, sort: "self" | "total", tests: number) => Column} */
    const changed = (title, sort, tests) => ({
        title,
        sort,
        // Real changes come first, and noise after even the smallest of them.
        size: (row) =>
            intervals.trend(row[sort], tests) === "noise"
                ? 1 - 1 / (1 + Math.abs(change(row[sort])))
                : Math.abs(change(row[sort])),
        cell: (row) =>
            cell(signed(change(row[sort]), unit), `trend ${intervals.trend(row[sort], tests)}`),
    });
    return [
        side("Self before", "before", before),
        side("Self after", "after", after),
        changed("Self change", "self", table.leafCount),
        ...interval,
        changed("Total change", "total", selection.stackCount),
    ];
}

export class Table {
    /**
     * @param {Model} model
     * @param {import("heaptally/address.js").Update} update
     */
    constructor(model, update) {
        this.model = model;
        this.update = update;
        /** @type {Column[]} */
        this.columns = [];
        /** @type {Row[]} */
        this.rows = [];
        /** How many rows each open list shows, by the id of the row that it is under. */
        this.open = new Map([["", FIRST_ROWS]]);
        this.refresh = remembered((/** @type {unknown[]} */ ..._causes) => {
            const { table, matches } = this.model;
            this.columns = columnsFor(this.model);
            this.rows = this.sorted(table.rows.filter((row) => matches?.places[row.place] ?? true));
            this.draw();
        });
    }

    /** @param {Model} model */
    show(model) {
        this.model = model;
        this.refresh(model.tree, model.matches, model.view.sort);
    }

    /** The column sorted by, and 1 for its usual order or -1 for the reverse. */
    order() {
        const { sort } = this.model.view;
        const name = sort.replace(/^-/, "");
        const isKnown = name === "name" || this.columns.some((column) => column.sort === name);
        return { name: isKnown ? name : "self", sign: sort.startsWith("-") ? -1 : 1 };
    }

    /** @param {Row[]} rows */
    sorted(rows) {
        const { name, sign } = this.order();
        const { places } = this.model.selection.stacks;
        const size = this.columns.find((column) => column.sort === name)?.size;
        const keyed = rows.map((row) => ({
            row,
            title: places[row.place].title,
            size: size?.(row) ?? 0,
            tie: size ? Math.abs(change(row.total)) : 0,
        }));
        keyed.sort(
            (a, b) => sign * (b.size - a.size || b.tie - a.tie || (a.title < b.title ? -1 : 1)),
        );
        return keyed.map(({ row }) => row);
    }

    draw() {
        const { rows, columns, model } = this;
        const headings = [
            { title: "Function", sort: "name" },
            ...columns,
            { title: "", kind: "actions" },
        ];
        refill(
            part("table-head"),
            headings.map((column) => this.heading(column)),
        );
        const elements = this.list(rows, "", 1);
        if (elements.length) elements[0].tabIndex = 0;
        refill(part("table-body"), elements);
        part("table-note").textContent =
            `${counted(rows.length, model.view.lines ? "line" : "function")}` +
            `${model.matches ? " found" : ""}. Open a row for its ` +
            (model.bottomUp ? "callers, and how much of its Self each leads to." : "callees.");
    }

    /** @param {{title: string, sort?: string, kind?: string}} column */
    heading({ title, sort, kind }) {
        if (!sort) return html("th", { scope: "col", class: kind }, title);
        const { name, sign } = this.order();
        const direction = (sort === "name") === sign > 0 ? "ascending" : "descending";
        const choose = () => this.update({ sort: sort === name && sign > 0 ? `-${sort}` : sort });
        return html(
            "th",
            { scope: "col", "aria-sort": sort === name ? direction : undefined },
            button({ "data-id": sort }, choose, title),
        );
    }

    /**
     * The elements of some rows, and of all that is open under them.
     * @param {Row[]} rows
     * @param {string} parentId
     * @param {number} level
     * @returns {HTMLElement[]}
     */
    list(rows, parentId, level) {
        const { places } = this.model.selection.stacks;
        const count = this.open.get(parentId) ?? 0;
        const elements = rows.slice(0, count).flatMap((row) => {
            const id = `${parentId}\0${places[row.place].title}`;
            const below = this.open.has(id) ? this.list(this.rowsUnder(row), id, level + 1) : [];
            return [this.element(row, id, level), ...below];
        });
        if (rows.length <= count) return elements;
        const more = () => {
            this.open.set(parentId, count + MORE_ROWS);
            this.draw();
        };
        const cell = html(
            "td",
            { colspan: this.columns.length + 2 },
            button(
                { class: "link", "data-id": `more${parentId}` },
                more,
                `Show more (${counted(rows.length - count, "row")} left)`,
            ),
        );
        cell.style.setProperty("--level", String(level));
        return [...elements, html("tr", { class: "more" }, cell)];
    }

    /** @param {Row} row */
    rowsUnder(row) {
        const tree = row.tree ?? new Tree(this.model.selection, this.model.bottomUp, row.place);
        return this.sorted(
            tree
                .children(row.node ?? tree.root)
                .map((node) => ({
                    place: node.place,
                    self: tree.self(node),
                    total: tree.total(node),
                    tree,
                    node,
                })),
        );
    }

    /**
     * @param {Row} row
     * @param {string} id
     * @param {number} level
     */
    element(row, id, level) {
        const { model } = this;
        const place = model.selection.stacks.places[row.place];
        const isEnd = row.tree && row.node && !row.tree.children(row.node).length;
        const isOpen = this.open.has(id);
        const actions = {
            Highlight: () => {
                this.update({ search: exactly(place.title) });
                part("flame-card").scrollIntoView({ block: "nearest" });
            },
            Only: () => this.update({ focus: exactly(place.title) }),
            Drop: () => this.update({ ignore: orExactly(this.model.patterns.ignore, place.title) }),
        };
        const isRecycled =
            !row.tree &&
            model.type.name.startsWith("inuse_") &&
            model.data.dumps[model.dump].recycled.includes(place.title);
        const name = html(
            "td",
            {},
            html(
                "div",
                { class: "function" },
                nameElement(place.title),
                isRecycled && recycledMark(),
            ),
        );
        name.style.setProperty("--level", String(level));
        const element = html(
            "tr",
            {
                class: isOpen ? "open" : undefined,
                tabindex: -1,
                "data-id": id,
                "aria-level": level,
                "aria-expanded": isEnd ? undefined : isOpen,
            },
            name,
            ...this.columns.map((column) => column.cell(row)),
            // They have a cell of their own, so that none can appear under a click on the name.
            html(
                "td",
                { class: "actions" },
                ...Object.entries(actions).map(([title, act]) =>
                    button({ tabindex: -1 }, act, title),
                ),
            ),
        );

        const toggle = () => {
            if (!this.open.delete(id)) this.open.set(id, FIRST_ROWS);
            this.draw();
        };
        element.addEventListener("click", () => getSelection()?.toString() || toggle());
        element.addEventListener("keydown", (event) =>
            onKey(event, {
                ArrowUp: () => focusNeighbour(element, -1),
                ArrowDown: () => focusNeighbour(element, 1),
                ArrowRight: isOpen ? () => focusNeighbour(element, 1) : toggle,
                ArrowLeft: isOpen ? toggle : () => focusNeighbour(element, -1, level - 1),
                Enter: actions.Highlight,
                o: actions.Only,
                x: actions.Drop,
            }),
        );
        return withTooltip(element, () =>
            row.tree && row.node
                ? describeNode(model, row.tree, row.node)
                : describePlace(model, place, row.total, row.self),
        );
    }
}

/**
 * Moves the focus to the row before or after this one, among those no deeper than `level`.
 * @param {HTMLElement} element
 * @param {number} step
 */
function focusNeighbour(element, step, level = Infinity) {
    const rows = [...part("table-body").querySelectorAll("tr")].filter(
        (row) => row === element || (row.ariaLevel && Number(row.ariaLevel) <= level),
    );
    rows[rows.findIndex((row) => row === element) + step]?.focus();
}
