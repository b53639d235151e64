// Sums one column of a profile by function, or by whole stack. Nothing here prints or exits.
// Names in the results are the namer's.  free(list.items) ends a list.
#pragma once

#include "tools/analysis/names/callers.h"
#include "tools/analysis/stats/estimate.h"

struct row {
    const char *name;
    struct estimate flat; // of the stacks that start here
    struct estimate cum;  // of the stacks that hold it, each once
    struct chain callers; // of `flat`
    bool is_recycled;     // most of `flat` is: see recycling.h
};

typedef ARRAY(struct row) row_list;

enum row_order { ORDER_BY_FLAT, ORDER_BY_CUM };

// The largest first. Rows with nothing in either sum are left out.
void find_rows(const struct measure *measure, struct namer *namer, enum row_order order,
               row_list *rows);

struct trace {
    size_t sample; // one of those with this stack, for namer_stack
    struct estimate sum;
};

typedef ARRAY(struct trace) trace_list;

// One for each distinct stack of names, the largest first.
void find_traces(const struct measure *measure, struct namer *namer, trace_list *traces);
