// Readers take a function's inclusive cost to be the sum of the calls to it. For that to be right,
// every stack starts with a call from one made-up root, and of the calls to a recursive function
// only the outermost carries the cost.
#include "tools/render/convert/callgrind.h"

#include "config.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ROOT_NAME "[all]"
#define UNKNOWN "???"

// Readers tell functions apart by name and file.
struct node {
    uint32_t name; // the namer's, or PROFILE_NONE for the root
    profile_text file, object;
    size_t last_sample_plus_one; // the latest whose stack has called it
};

struct place {
    uint32_t node, line;
};

struct edge {
    struct place from;
    uint32_t callee; // a node, or PROFILE_NONE for the line's own cost
};

struct graph {
    FILE *out;
    const struct profile *profile;
    struct namer *namer;
    ARRAY(size_t) events; // the types that are written: the chosen one, then the others in order
    ARRAY(struct node) nodes; // the root first
    ARRAY(struct edge) edges;
    ARRAY(int64_t) costs; // types.count for each edge
    struct key_table node_index, edge_index;
    ARRAY(struct place) stack;
};

static uint32_t node_of(struct graph *graph, struct node node) {
    const uint32_t key[] = {node.name, node.file};
    uint32_t number = key_table_add(&graph->node_index, key, sizeof key);
    if (number == graph->nodes.count)
        *APPEND(graph->nodes) = node;
    return number;
}

static int64_t *costs_of(struct graph *graph, struct edge edge) {
    size_t width = graph->profile->types.count;
    uint32_t number = key_table_add(&graph->edge_index, &edge, sizeof edge);
    if (number < graph->edges.count)
        return &graph->costs.items[number * width];
    *APPEND(graph->edges) = edge;
    return ARRAY_EXTEND(graph->costs, width);
}

static struct place place_of(struct graph *graph, uint32_t index, uint32_t inlined) {
    const struct profile *profile = graph->profile;
    const struct profile_location *location = &profile->locations.items[index];
    struct node node = {.name = namer_frame(graph->namer, index, inlined)};
    int64_t line = 0;
    if (location->mapping != PROFILE_NONE)
        node.object = profile->mappings.items[location->mapping].file;
    if (location->lines.count) {
        const struct profile_line *source = &profile->lines.items[location->lines.first + inlined];
        node.file = profile->functions.items[source->function].file;
        line = source->number;
    }
    return (struct place){node_of(graph, node), line > 0 && line <= INT32_MAX ? line : 0};
}

// Root first, down to the frame that names the sample's row.
static void find_stack(struct graph *graph, size_t sample) {
    const struct profile *profile = graph->profile;
    struct profile_span frames = profile->samples.items[sample].frames;
    graph->stack.count = 0;
    ARRAY_EXTEND(graph->stack, namer_stack(graph->namer, sample).count + 1);
    size_t depth = 1;
    for (uint32_t i = frames.count; i-- > 0;) {
        uint32_t location = profile->frames.items[frames.first + i];
        uint32_t lines = profile->locations.items[location].lines.count;
        for (uint32_t j = lines ? lines : 1; j-- > 0 && depth < graph->stack.count;)
            graph->stack.items[depth++] = place_of(graph, location, j);
    }
}

static void add_sample(struct graph *graph, size_t sample) {
    find_stack(graph, sample);
    const struct profile_value *values = profile_values(graph->profile, sample);
    for (size_t i = 0; i < graph->stack.count; i++) {
        bool is_leaf = i + 1 == graph->stack.count;
        uint32_t callee = is_leaf ? PROFILE_NONE : graph->stack.items[i + 1].node;
        int64_t *costs = costs_of(graph, (struct edge){graph->stack.items[i], callee});
        if (!is_leaf) {
            size_t *last = &graph->nodes.items[callee].last_sample_plus_one;
            if (*last == sample + 1)
                continue;
            *last = sample + 1;
        }
        for (size_t type = 0; type < graph->profile->types.count; type++)
            costs[type] += values[type].amount;
    }
}

static void list_events(struct graph *graph, size_t chosen_type) {
    *APPEND(graph->events) = chosen_type;
    for (size_t type = 0; type < graph->profile->types.count; type++)
        if (type != chosen_type && profile_has_type(graph->profile, type))
            *APPEND(graph->events) = type;
}

// An event's name has only letters and digits: inuse_space becomes InuseSpace.
static void print_event_name(const struct graph *graph, size_t event) {
    const struct profile *profile = graph->profile;
    const char *name =
        profile_string(profile, profile->types.items[graph->events.items[event]].name);
    fputs(isalpha((unsigned char)*name) ? " " : " Event", graph->out);
    for (bool starts_word = true; *name; name++) {
        int c = (unsigned char)*name;
        if (isalnum(c))
            putc(starts_word ? toupper(c) : c, graph->out);
        starts_word = !isalnum(c);
    }
}

static void print_header(const struct graph *graph) {
    const struct profile *profile = graph->profile;
    fputs("# callgrind format\nversion: 1\ncreator: heaptally " HEAPTALLY_VERSION
          "\npositions: line\nevents:",
          graph->out);
    for (size_t event = 0; event < graph->events.count; event++)
        print_event_name(graph, event);
    fputs("\nsummary:", graph->out);
    for (size_t event = 0; event < graph->events.count; event++) {
        int64_t total = 0;
        for (size_t sample = 0; sample < profile->samples.count; sample++)
            total += profile_values(profile, sample)[graph->events.items[event]].amount;
        fprintf(graph->out, " %" PRId64, total);
    }
    putc('\n', graph->out);
}

// Which numbers have been given their text. Objects, files and functions are numbered apart.
struct definitions {
    bool *objects, *files, *functions;
};

static void print_name(FILE *out, const char *key, uint32_t number, const char *text,
                       bool *is_defined) {
    fprintf(out, "%s=(%" PRIu32 ")", key, number + 1);
    if (!is_defined[number]) {
        putc(' ', out);
        print_text(out, text[strspn(text, " ")] ? text : UNKNOWN);
    }
    is_defined[number] = true;
    putc('\n', out);
}

static void print_node(const struct graph *graph, struct definitions *defined, uint32_t index,
                       bool is_callee) {
    const struct node *node = &graph->nodes.items[index];
    print_name(graph->out, is_callee ? "cob" : "ob", node->object,
               profile_string(graph->profile, node->object), defined->objects);
    print_name(graph->out, is_callee ? "cfi" : "fl", node->file,
               profile_string(graph->profile, node->file), defined->files);
    print_name(graph->out, is_callee ? "cfn" : "fn", index,
               index ? namer_text(graph->namer, node->name) : ROOT_NAME, defined->functions);
}

static void print_edges(const struct graph *graph) {
    size_t width = graph->profile->types.count, strings = profile_string_count(graph->profile);
    struct definitions defined = {calloc(strings, sizeof(bool)), calloc(strings, sizeof(bool)),
                                  calloc(graph->nodes.count, sizeof(bool))};
    for (size_t i = 0; i < graph->edges.count; i++) {
        const struct edge *edge = &graph->edges.items[i];
        if (i == 0 || edge->from.node != edge[-1].from.node) {
            putc('\n', graph->out);
            print_node(graph, &defined, edge->from.node, false);
        }
        if (edge->callee != PROFILE_NONE) {
            print_node(graph, &defined, edge->callee, true);
            fputs("calls=1 0\n", graph->out); // with no calls, the cost would count as the caller's
        }
        fprintf(graph->out, "%" PRIu32, edge->from.line);
        for (size_t event = 0; event < graph->events.count; event++)
            fprintf(graph->out, " %" PRId64,
                    graph->costs.items[i * width + graph->events.items[event]]);
        putc('\n', graph->out);
    }
    free(defined.objects);
    free(defined.files);
    free(defined.functions);
}

void print_callgrind(FILE *out, const struct measure *measure, struct namer *namer) {
    struct graph graph = {.out = out, .profile = measure->profile, .namer = namer};
    list_events(&graph, measure->type);
    node_of(&graph, (struct node){.name = PROFILE_NONE});
    for (size_t sample = 0; sample < graph.profile->samples.count; sample++)
        add_sample(&graph, sample);
    print_header(&graph);
    print_edges(&graph);
    free(graph.events.items);
    free(graph.nodes.items);
    free(graph.edges.items);
    free(graph.costs.items);
    key_table_end(&graph.node_index);
    key_table_end(&graph.edge_index);
    free(graph.stack.items);
}
