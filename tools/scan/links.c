#include "tools/scan/links.h"

#include "tools/base/memory.h"
#include "tools/base/progress.h"

// A node of a B-tree has a few dozen pointers. Objects with more are tables, and searching those
// for a link back would take quadratic time.
#define MOST_NODE_EDGES 48

static bool is_node_sized(const struct graph *graph, uint32_t id) {
    return graph->nodes[id + 1].first_edge - graph->nodes[id].first_edge <= MOST_NODE_EDGES;
}

static void mark_edge(struct graph *graph, uint32_t source, struct edge *edge) {
    struct node *target = &graph->nodes[edge->target];
    bool is_same_size = graph->nodes[source].rank == target->rank;
    const struct edge *next = NULL;
    NODE_EDGES_EACH(onward, graph, edge->target) {
        if (onward->target == source) {
            edge->flags |= EDGE_TWO_WAY;
            // Nodes point to the inside of the object that their container is a member of.
            bool is_to_container =
                (edge->flags & EDGE_INTERIOR) && !(onward->flags & EDGE_INTERIOR);
            target->links |= is_to_container ? 0 : EDGE_TWO_WAY;
            return;
        }
        if (is_same_size && onward->field == edge->field && edge->field != FIELD_ANY &&
            graph->nodes[onward->target].rank == target->rank)
            next = onward;
    }
    if (next) {
        graph->nodes[source].ahead = next->target;
        edge->flags |= EDGE_IN_CHAIN;
        target->links |= EDGE_IN_CHAIN;
    }
}

void mark_links(struct graph *graph) {
    enum { IDS_BETWEEN_PROGRESS = 1 << 16 };
    const struct edge *last = graph->edges.items + graph->edges.count;
    for (uint32_t id = 0; id < graph->id_count; id++) {
        if (id % IDS_BETWEEN_PROGRESS == 0)
            progress_show("finding lists and trees: %.0f%%", 100.0 * id / graph->id_count);
        if (!is_node_sized(graph, id))
            continue;
        NODE_EDGES_EACH(edge, graph, id) {
            if (last - edge > LOOK_AHEAD)
                prefetch_in_stages(graph, edge[LOOK_AHEAD].target, edge[LOOK_AHEAD * 2 / 3].target,
                                   edge[LOOK_AHEAD / 3].target, 1);
            if (is_node_sized(graph, edge->target))
                mark_edge(graph, id, edge);
        }
    }
}
