#include "tools/scan/links.h"

#include "tools/base/memory.h"
#include "tools/base/progress.h"

// A node of a B-tree has a few dozen pointers. Objects with more are tables, and searching those
// for a link back would take quadratic time.
#define MOST_NODE_EDGES 48

static bool is_node_sized(const struct edges *edges, uint32_t id) {
    return edges->first[id + 1] - edges->first[id] <= MOST_NODE_EDGES;
}

static void mark_edge(struct graph *graph, uint32_t source, struct edge *edge, uint8_t *links) {
    uint32_t target = edge->target;
    bool is_same_size = graph->ranks[source] == graph->ranks[target];
    bool goes_on = false;
    EDGES_EACH(onward, graph->edges, target) {
        if (onward->target == source) {
            edge->flags |= EDGE_TWO_WAY;
            // Nodes point to the inside of the object that their container is a member of.
            bool is_to_container =
                (edge->flags & EDGE_INTERIOR) && !(onward->flags & EDGE_INTERIOR);
            links[target] |= is_to_container ? 0 : EDGE_TWO_WAY;
            return;
        }
        goes_on |= is_same_size && onward->field == edge->field && edge->field != FIELD_ANY &&
                   graph->ranks[onward->target] == graph->ranks[target];
    }
    if (goes_on) {
        edge->flags |= EDGE_IN_CHAIN;
        links[target] |= EDGE_IN_CHAIN;
    }
}

uint8_t *mark_links(struct graph *graph) {
    enum { LOOK_AHEAD = 16, IDS_BETWEEN_PROGRESS = 1 << 16 };
    const struct edges *edges = &graph->edges;
    const struct edge *last = edges->list.items + edges->list.count;
    uint8_t *links = calloc(graph->id_count + 1, sizeof *links);
    for (uint32_t id = 0; id < graph->id_count; id++) {
        if (id % IDS_BETWEEN_PROGRESS == 0)
            progress_show("finding lists and trees: %.0f%%", 100.0 * id / graph->id_count);
        if (!is_node_sized(edges, id))
            continue;
        EDGES_EACH(edge, *edges, id) {
            // Targets are all over memory, and waiting for each would take most of the time.
            if (last - edge > LOOK_AHEAD) {
                __builtin_prefetch(&edges->first[edge[LOOK_AHEAD].target]);
                __builtin_prefetch(&edges->list.items[edges->first[edge[LOOK_AHEAD / 2].target]]);
            }
            if (is_node_sized(edges, edge->target))
                mark_edge(graph, id, edge, links);
        }
    }
    return links;
}
