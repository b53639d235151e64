// A call tree that is built only as far as it is looked at, which keeps large profiles quick.
// A node is a range of the tree's sites. Opening it sorts that range by the next frame, in place.
import { mix } from "heaptally/hash.js";

/** @import { Selection } from "heaptally/selection.js" */
/** @import { Tally } from "heaptally/tally.js" */

/**
 * @typedef {object} TreeNode
 * @property {number} place ROOT for the top of a whole tree.
 * @property {TreeNode | undefined} parent
 * @property {number} depth
 * @property {number} from
 * @property {number} to
 * @property {number} weight
 * @property {TreeNode[]} [children] The heaviest first.
 * @property {Tally} [total]
 */

export const ROOT = -1;

export class Tree {
    /**
     * @param {Selection} selection
     * @param {boolean} bottomUp Children are callers, and not callees.
     * @param {number} [place] Grow the tree from this place, over the stacks that hold it.
     */
    constructor(selection, bottomUp, place = ROOT) {
        const { path, start, end } = selection.stacks;
        this.selection = selection;
        this.step = bottomUp ? -1 : 1;
        /** Where the top of the tree is, on each site's path. */
        this.origin = new Int32Array(start.length);
        this.sites = selection.sites.filter((site) => {
            let at = bottomUp ? end[site] : start[site] - 1;
            if (place !== ROOT) {
                do at += this.step;
                while (at >= start[site] && at < end[site] && path[at] !== place);
                if (at < start[site] || at >= end[site]) return false;
            }
            this.origin[site] = at;
            return true;
        });
        const weight = this.sites.reduce((sum, site) => sum + selection.weight[site], 0);
        /** @type {TreeNode} */
        this.root = { place, parent: undefined, depth: 0, from: 0, to: this.sites.length, weight };
    }

    /**
     * The place that a site's stack has at a depth of the tree, or ROOT beyond its end.
     * @param {number} site
     * @param {number} depth
     */
    placeAt(site, depth) {
        const { path, start, end } = this.selection.stacks;
        const at = this.origin[site] + this.step * depth;
        return at >= start[site] && at < end[site] ? path[at] : ROOT;
    }

    /** @param {TreeNode} node */
    children(node) {
        return (node.children ??= this.open(node));
    }

    /** @param {TreeNode} parent */
    open(parent) {
        const { sites } = this;
        const depth = parent.depth + 1;
        /** @type {Map<number, TreeNode>} */
        const groups = new Map();
        /** @type {TreeNode | undefined} */
        let group;
        for (let at = parent.from; at < parent.to; at++) {
            const place = this.placeAt(sites[at], depth);
            if (group?.place !== place) group = groups.get(place);
            if (!group)
                groups.set(place, (group = { place, parent, depth, from: 0, to: 0, weight: 0 }));
            group.to++;
            group.weight += this.selection.weight[sites[at]];
        }
        let next = parent.from;
        for (const each of groups.values()) {
            each.from = next;
            each.to = next += each.to;
        }
        if (groups.size > 1) this.sortInto(groups, parent);
        groups.delete(ROOT);
        return [...groups.values()].sort((a, b) => b.weight - a.weight || a.place - b.place);
    }

    /**
     * Moves each of a node's sites into the range of its group.
     * @param {Map<number, TreeNode>} groups
     * @param {TreeNode} parent
     */
    sortInto(groups, parent) {
        for (const group of groups.values()) group.to = group.from;
        for (const site of this.sites.slice(parent.from, parent.to)) {
            const group = /** @type {TreeNode} */ (
                groups.get(this.placeAt(site, parent.depth + 1))
            );
            this.sites[group.to++] = site;
        }
    }

    /** @param {TreeNode} node */
    total(node) {
        const { parent } = node;
        const isAllOfParent = parent && parent.to - parent.from === node.to - node.from;
        if (isAllOfParent) node.total ??= parent.total;
        return (node.total ??= this.selection.sum(this.sites.subarray(node.from, node.to)));
    }

    /**
     * What the node's function allocated itself. Among one function's callers, it is the part of
     * that function's own that came this way.
     * @param {TreeNode} node
     */
    self(node) {
        const { end } = this.selection.stacks;
        const offset = this.step < 0 && this.root.place !== ROOT ? 0 : this.step * node.depth;
        return this.selection.sum(
            this.sites
                .subarray(node.from, node.to)
                .filter((site) => this.origin[site] + offset === end[site] - 1),
        );
    }

    /**
     * A short name for a node that holds in other dumps too: its title and a hash of its path.
     * @param {TreeNode} node
     */
    addressOf(node) {
        if (!node.parent) return "";
        const { places } = this.selection.stacks;
        const hash = pathTo(node)
            .slice(1)
            .reduce((sum, each) => mix(sum, places[each.place].hash), 0);
        return `${places[node.place].title}@${hash.toString(36)}`;
    }

    /**
     * The node at an address, or the root if the tree has none.
     * @param {string} address
     */
    nodeAt(address) {
        if (!address) return this.root;
        const wanted = parseInt(address.slice(address.lastIndexOf("@") + 1), 36);
        const title = address.slice(0, address.lastIndexOf("@"));
        const { places } = this.selection.stacks;
        for (const site of this.sites) {
            let hash = 0;
            for (let depth = 1, place; (place = this.placeAt(site, depth)) !== ROOT; depth++) {
                hash = mix(hash, places[place].hash);
                if (hash === wanted && places[place].title === title)
                    return this.follow(site, depth);
            }
        }
        return this.root;
    }

    /**
     * @param {number} site
     * @param {number} depth
     */
    follow(site, depth) {
        let node = this.root;
        while (node.depth < depth) {
            const place = this.placeAt(site, node.depth + 1);
            node = /** @type {TreeNode} */ (this.children(node).find((c) => c.place === place));
        }
        return node;
    }
}

/**
 * The nodes from the root down to this one.
 * @param {TreeNode} node
 */
export function pathTo(node) {
    const path = [node];
    for (let above = node.parent; above; above = above.parent) path.push(above);
    return path.reverse();
}
