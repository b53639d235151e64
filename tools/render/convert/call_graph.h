// Which function calls which, and at what cost, cut down to what fits on a page.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/sampling.h"
#include "tools/base/key_table.h"

struct graph_node {
    int64_t flat, cum;
    bool is_shown;
};

struct graph_edge {
    uint32_t caller, callee;
    int64_t amount;
    bool is_indirect; // some of it passes through functions that are not shown
    bool is_shown;
};

struct call_graph {
    struct string_table names;
    ARRAY(struct graph_node) nodes; // by name
    ARRAY(struct graph_edge) edges;
    struct key_table edge_index;
    int64_t total;
    double scale; // what shares are of: the sum of the functions' own amounts, signs aside
    size_t function_count, shown_count;
};

// With a `base`, every amount is `measure` less that. A `most_nodes` of 0 keeps all.
struct call_graph call_graph_of(const struct measure *measure, const struct measure *base,
                                const struct naming *naming, size_t most_nodes);
void call_graph_end(struct call_graph *graph);
