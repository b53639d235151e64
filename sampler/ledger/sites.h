// A site is a stack with the totals of what was recorded there. Each client of the sampler keeps
// its sites in tables of its own, and guards each table with a lock of its own.
// Nothing here allocates; finding a site may take the stack table's lock, and change errno.
#pragma once

#include "sampler/ledger/stacks.h"

// A label list that is followed by zeros up to a multiple of 8 bytes.
struct label_text {
    const char *bytes;
    size_t size; // with the final NUL; 0 for no labels
};

// Where something was recorded.
struct origin {
    struct stack stack; // empty if the ledger had no room for one of its frames
    struct label_text labels;
};

// What one sample stands for.
struct weight {
    uint64_t bytes;
    uint32_t objects;
    double bytes_variance, objects_variance; // what this sample adds to those of a sum
};

// Set `kind` and zero the rest.
struct site_table {
    enum ledger_kind kind;
    struct ledger_appender appender;
    struct chains by_stack;
};

// Finds the stack's site or makes it. When the ledger is too full for that, it gives the site of
// [overflow] instead, and NULL if the table cannot have that one either.
struct ledger_site *sites_find(struct site_table *table, const struct stack *stack);

// Makes the site of [overflow] ahead of need, after which sites_find never returns NULL.
bool sites_add_overflow(struct site_table *table);

// In a forked child: what it records from now on goes to new sites, apart from its parent's.
void sites_inherit(struct site_table *table);

// These change a site's totals so that a reader can follow (docs/internals/ledger.md).
// `peak_number` is the header's, for the high-water mark that the site counts towards.
void site_add(struct ledger_site *site, uint64_t peak_number, const struct weight *weight);
void site_subtract(struct ledger_site *site, uint64_t peak_number, uint64_t objects,
                   uint64_t bytes);
