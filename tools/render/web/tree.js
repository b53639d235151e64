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
     * The function whose own amount a node shows as its Self. In a tree of callers that is the one
     * that they all lead to, since a caller's own amount has nothing to do with that call.
     * @param {TreeNode} node
     */
    ownerOfSelf(node) {
        return (this.step < 0 && pathTo(node).find(({ place }) => place !== ROOT)) || node;
    }

    /**
     * The part of a node's total that its ownerOfSelf allocated itself.
     * @param {TreeNode} node
     */
    self(node) {
        const { end } = this.selection.stacks;
        const offset = this.step * this.ownerOfSelf(node).depth;
        return this.selection.sum(
            this.sites
                .subarray(node.from, node.to)
                .filter((site) => this.origin[site] + offset === end[site] - 1),
        );
    }

    /**
     * Goes along a site's whole stack, in the tree's direction, until `isEnd` likes a frame.
     * Returns that frame's hash, which covers the way to it, and the drawn places on the way.
     * @param {number} site
     * @param {(hash: number, place: number, depth: number) => boolean} isEnd
     */
    walk(site, isEnd) {
        const { whole, drawn, start, wholeEnd, places } = this.selection.stacks;
        const first = this.step < 0 ? wholeEnd[site] - 1 : start[site];
        let [hash, depth] = [0, 0];
        for (let at = first; at >= start[site] && at < wholeEnd[site]; at += this.step) {
            hash = mix(hash, places[whole[at]].hash);
            depth += drawn[at];
            if (!isEnd(hash, whole[at], depth)) continue;
            const way = [];
            for (let each = first; way.length < depth; each += this.step)
                if (drawn[each]) way.push(whole[each]);
            return { hash, way };
        }
        return undefined;
    }

    /**
     * A short name for a node of a whole tree: its title and a hash of the way to it. That takes in
     * the frames that are not drawn, so it holds in other dumps, and whatever is hidden or folded.
     * @param {TreeNode} node
     */
    addressOf(node) {
        if (!node.parent) return "";
        const found = this.walk(
            this.sites[node.from],
            (_hash, _place, depth) => depth === node.depth,
        );
        return `${this.selection.stacks.places[node.place].title}@${found?.hash.toString(36)}`;
    }

    /**
     * The node at an address or, if the tree lacks it, the last one on the way there.
     * @param {string} address
     */
    nodeAt(address) {
        const wanted = parseInt(address.slice(address.lastIndexOf("@") + 1), 36);
        const title = address.slice(0, address.lastIndexOf("@"));
        const { places, start } = this.selection.stacks;
        /** @type {(hash: number, place: number) => boolean} */
        const isWanted = (hash, place) => hash === wanted && places[place].title === title;
        for (let site = 0; address && site < start.length; site++) {
            const found = this.walk(site, isWanted);
            if (found) return this.follow(found.way);
        }
        return this.root;
    }

    /**
     * The widest of the nodes that some sites lead to: on each stack the first that is marked, or
     * else the last.
     * @param {Uint32Array} sites At least one.
     * @param {Uint8Array} marks By place.
     */
    widestOf(sites, marks) {
        /** @type {Map<string, number>} */
        const weights = new Map();
        for (const site of sites) {
            const way = [];
            for (let place; (place = this.placeAt(site, way.length + 1)) !== ROOT;) {
                way.push(place);
                if (marks[place]) break;
            }
            const key = way.join();
            weights.set(key, (weights.get(key) ?? 0) + this.selection.weight[site]);
        }
        const [way] = [...weights].reduce((a, b) => (b[1] > a[1] ? b : a));
        return this.follow(way.split(",").map(Number));
    }

    /**
     * Goes down through some places, as far as the tree has them.
     * @param {number[]} way
     */
    follow(way) {
        let node = this.root;
        for (const place of way) {
            const child = this.children(node).find((each) => each.place === place);
            if (!child) break;
            node = child;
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
