#include "tools/render/convert/call_graph.h"

#include "tools/base/memory.h"

#include <math.h>
#include <stdlib.h>

// Functions and calls with less than this share of the whole are left out.
#define LEAST_SHARE 0.005
// A function that only passes its callers on to one callee says little, and counts for this much.
#define WORTH_OF_PASSING_ON 0.08

struct side {
    const struct measure *measure;
    int sign;
    struct namer *namer;
    uint32_t *nodes; // by the namer's number
};

struct builder {
    struct call_graph *graph;
    ARRAY(struct side) sides;
    // For each node and edge, the last sample that counted there: recursion counts only once.
    size_t sample_number;
    size_t *node_counted;
    ARRAY(size_t) edge_counted;
};

static void add_side(struct builder *builder, const struct measure *measure, int sign,
                     const struct naming *naming) {
    struct side *side = APPEND(builder->sides);
    *side = (struct side){measure, sign, namer_new(measure->profile, naming), NULL};
    side->nodes = calloc(namer_count(side->namer), sizeof *side->nodes);
    for (uint32_t name = 0; name < namer_count(side->namer); name++)
        side->nodes[name] = string_table_add(&builder->graph->names, namer_text(side->namer, name));
}

static size_t edge_between(struct builder *builder, uint32_t caller, uint32_t callee) {
    struct call_graph *graph = builder->graph;
    uint32_t ends[] = {caller, callee};
    uint32_t edge = key_table_add(&graph->edge_index, ends, sizeof ends);
    if (edge == graph->edges.count) {
        *APPEND(graph->edges) = (struct graph_edge){.caller = caller, .callee = callee};
        APPEND(builder->edge_counted);
    }
    return edge;
}

static void add_stack(struct builder *builder, const struct side *side, struct named_stack stack,
                      int64_t amount) {
    struct call_graph *graph = builder->graph;
    size_t number = ++builder->sample_number, callee_at = SIZE_MAX;
    graph->total += amount;
    for (size_t i = 0; i < stack.count; i++) {
        uint32_t name = side->nodes[stack.names[i]];
        struct graph_node *node = &graph->nodes.items[name];
        node->flat += i == 0 ? amount : 0;
        node->cum += builder->node_counted[name] == number ? 0 : amount;
        builder->node_counted[name] = number;
        if (!node->is_shown)
            continue;
        if (callee_at != SIZE_MAX && side->nodes[stack.names[callee_at]] != name) {
            size_t edge = edge_between(builder, name, side->nodes[stack.names[callee_at]]);
            graph->edges.items[edge].amount +=
                builder->edge_counted.items[edge] == number ? 0 : amount;
            graph->edges.items[edge].is_indirect |= callee_at + 1 != i;
            builder->edge_counted.items[edge] = number;
        }
        callee_at = i;
    }
}

// Sums everything afresh, with edges between the nodes that are shown.
static void add_samples(struct builder *builder) {
    struct call_graph *graph = builder->graph;
    ARRAY_EACH (node, graph->nodes)
        node->flat = node->cum = 0;
    key_table_end(&graph->edge_index);
    graph->edges.count = builder->edge_counted.count = 0;
    graph->total = 0;
    ARRAY_EACH (side, builder->sides)
        for (size_t sample = 0; sample < side->measure->profile->samples.count; sample++) {
            int64_t amount =
                profile_values(side->measure->profile, sample)[side->measure->type].amount;
            if (amount)
                add_stack(builder, side, namer_stack(side->namer, sample), side->sign * amount);
        }
}

struct candidate {
    uint32_t name;
    double heaviest_call, worth;
};

static int worthier_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->worth != b->worth)
        return a->worth > b->worth ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

// A box earns its place by its own cost, or by being where the cost divides.
static void choose_nodes(struct call_graph *graph, size_t most_nodes) {
    struct candidate *candidates = calloc(graph->nodes.count, sizeof *candidates);
    ARRAY_EACH (edge, graph->edges)
        candidates[edge->caller].heaviest_call =
            fmax(candidates[edge->caller].heaviest_call, fabs((double)edge->amount));
    ARRAY_EACH (node, graph->nodes)
        graph->scale += fabs((double)node->flat);
    for (uint32_t name = 0; name < graph->nodes.count; name++) {
        struct graph_node *node = &graph->nodes.items[name];
        double flat = fabs((double)node->flat), cum = fabs((double)node->cum);
        candidates[name].name = name;
        if (!most_nodes || fmax(flat, cum) >= LEAST_SHARE * graph->scale)
            candidates[name].worth =
                flat + fmax(0, cum - candidates[name].heaviest_call) + WORTH_OF_PASSING_ON * cum;
        graph->function_count += node->flat || node->cum;
        node->is_shown = false;
    }
    qsort(candidates, graph->nodes.count, sizeof *candidates, worthier_first);
    for (size_t i = 0;
         i < graph->nodes.count && candidates[i].worth > 0 && (!most_nodes || i < most_nodes);
         i++) {
        graph->nodes.items[candidates[i].name].is_shown = true;
        graph->shown_count++;
    }
    free(candidates);
}

// Each function keeps its heaviest caller, so that none hangs in the air.
static void choose_edges(struct call_graph *graph, double least) {
    int64_t *heaviest = calloc(graph->nodes.count, sizeof *heaviest);
    ARRAY_EACH (edge, graph->edges)
        if (llabs(edge->amount) > heaviest[edge->callee])
            heaviest[edge->callee] = llabs(edge->amount);
    ARRAY_EACH (edge, graph->edges)
        edge->is_shown = edge->amount && (fabs((double)edge->amount) >= least ||
                                          llabs(edge->amount) == heaviest[edge->callee]);
    free(heaviest);
}

struct call_graph call_graph_of(const struct measure *measure, const struct measure *base,
                                const struct naming *naming, size_t most_nodes) {
    struct call_graph graph = {0};
    struct builder builder = {.graph = &graph};
    add_side(&builder, measure, 1, naming);
    if (base)
        add_side(&builder, base, -1, naming);
    ARRAY_EXTEND(graph.nodes, string_table_count(&graph.names));
    builder.node_counted = calloc(graph.nodes.count, sizeof *builder.node_counted);
    ARRAY_EACH (node, graph.nodes)
        node->is_shown = true;
    add_samples(&builder);
    choose_nodes(&graph, most_nodes);
    add_samples(&builder);
    choose_edges(&graph, most_nodes ? LEAST_SHARE * graph.scale : 0);
    ARRAY_EACH (side, builder.sides) {
        namer_free(side->namer);
        free(side->nodes);
    }
    free(builder.sides.items);
    free(builder.node_counted);
    free(builder.edge_counted.items);
    return graph;
}

void call_graph_end(struct call_graph *graph) {
    string_table_end(&graph->names);
    free(graph->nodes.items);
    free(graph->edges.items);
    key_table_end(&graph->edge_index);
}
