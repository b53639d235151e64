#include "sampler/mappings/range_tree.h"

#include "sampler/os/random.h"

static struct ledger_mapping *node(ledger_ref ref) {
    return ledger_at(ref);
}

static uint64_t rank_of(ledger_ref ref) {
    return random_mix(ref, 0);
}

static ledger_ref *link_towards(ledger_ref parent, uint64_t address) {
    return address < node(parent)->range.address ? &node(parent)->lower : &node(parent)->higher;
}

struct ledger_mapping *range_tree_first_after(const struct range_tree *tree, uint64_t address) {
    struct ledger_mapping *found = NULL;
    for (ledger_ref ref = tree->root; ref;) {
        bool ends_after = mapping_end(node(ref)) > address;
        found = ends_after ? node(ref) : found;
        ref = ends_after ? node(ref)->lower : node(ref)->higher;
    }
    return found;
}

// The record takes the place of the first one on its path that it outranks. That one's subtree is
// dealt out to its two sides.
void range_tree_add(struct range_tree *tree, struct ledger_mapping *mapping) {
    uint64_t address = mapping->range.address, rank = rank_of(ledger_ref_of(mapping));
    ledger_ref *place = &tree->root;
    while (*place && rank_of(*place) > rank)
        place = link_towards(*place, address);
    ledger_ref *lower = &mapping->lower, *higher = &mapping->higher;
    for (ledger_ref rest = *place; rest;) {
        ledger_ref **side = node(rest)->range.address < address ? &lower : &higher;
        SHARE(**side, rest);
        *side = link_towards(rest, address);
        rest = **side;
    }
    SHARE(*lower, 0);
    SHARE(*higher, 0);
    SHARE(*place, ledger_ref_of(mapping));
}

// The record's two subtrees are zipped together in its place.
void range_tree_remove(struct range_tree *tree, const struct ledger_mapping *mapping) {
    uint64_t address = mapping->range.address;
    ledger_ref *place = &tree->root;
    while (*place != ledger_ref_of(mapping))
        place = link_towards(*place, address);
    ledger_ref lower = mapping->lower, higher = mapping->higher;
    while (lower && higher) {
        ledger_ref *side = rank_of(lower) > rank_of(higher) ? &lower : &higher;
        SHARE(*place, *side);
        place = link_towards(*side, address);
        *side = *place;
    }
    SHARE(*place, lower ? lower : higher);
}
