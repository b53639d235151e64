// An index of mapping records by address, whose ranges never overlap. It is a treap: a search tree
// that stays shallow because each record also has a random rank, and none outranks its parent.
//
// The links are in the records. Its owner's lock guards it, and nothing here allocates or recurses.
#pragma once

#include "sampler/ledger/ledger.h"

// A zeroed one is empty.
struct range_tree {
    ledger_ref root;
};

static inline uint64_t mapping_end(const struct ledger_mapping *mapping) {
    return mapping->range.address + mapping->range.size;
}

// The lowest record that ends after `address`, or NULL.
struct ledger_mapping *range_tree_first_after(const struct range_tree *tree, uint64_t address);

// A record may shrink while it is in the tree.
void range_tree_add(struct range_tree *tree, struct ledger_mapping *mapping);
void range_tree_remove(struct range_tree *tree, const struct ledger_mapping *mapping);
