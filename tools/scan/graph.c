#include "tools/scan/graph.h"

#include "dump/base/units.h"
#include "tools/base/memory.h"
#include "tools/scan/allowance.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BYTES_PER_ID = sizeof(struct node) + 1, // and a mark
    WAITING_BYTES = 8, // for an edge that waits its turn in the search for holders
    USUAL_EDGES_PER_OBJECT = 2,
    // std::make_shared puts its counts, which have a vtable too, before the object.
    WORDS_WITH_VTABLE = 3,
    // A container's own node starts at most this far before the word that points into the heap.
    HEADER_REACH_BYTES = 32,
    NODE_LINK_WORDS = 32,
    CLASS_CACHE_SIZE = 4096,
};

#define FIXED_BYTES (32 * MIB) // buffers, symbols and the tables of groups

static uint64_t needed_bytes(const struct heap_map *map, uint64_t edge_count,
                             uint64_t root_edge_count) {
    return FIXED_BYTES + 2 * map->own_bytes + (uint64_t)map->id_count * BYTES_PER_ID +
           edge_count * sizeof(struct edge) + root_edge_count * sizeof(struct root_edge) +
           MIN(edge_count + root_edge_count, map->used_count) * WAITING_BYTES;
}

uint64_t graph_expected_bytes(const struct heap_map *map) {
    return needed_bytes(map, (uint64_t)map->used_count * USUAL_EDGES_PER_OBJECT, 0);
}

struct reader {
    struct graph *graph;
    struct sweep *sweep;
    struct failure *failure;
    uint32_t next_id;                   // the first whose node has not been begun
    const struct root_span *named_span; // the last, if all of its words have one name
    uint32_t span_name;
    struct {
        uint64_t start, last, count;
        uint32_t name;
    } run;                  // of pointers in data that has no symbol
    uint8_t *is_in_mapping; // for each object: a mapping points to it, and once is enough
    struct {
        uint64_t word;
        uint16_t class;
    } class_cache[CLASS_CACHE_SIZE];
};

// A heap that is dense with pointers needs more than was expected.
static bool still_fits(const struct reader *reader) {
    const struct graph *graph = reader->graph;
    const struct scanned_heap *scanned = reader->sweep->scanned;
    if (graph->edges.count + graph->root_edges.count > INT32_MAX)
        return fail(reader->failure, "%s: its heap has too many pointers to scan",
                    scanned->target->name);
    return allowance_covers(
        scanned->allowed_bytes,
        needed_bytes(&reader->sweep->map, graph->edges.count, graph->root_edges.count),
        scanned->target->name, reader->failure);
}

static uint32_t intern_and_free(struct string_table *table, char *text) {
    uint32_t number = string_table_add(table, text);
    free(text);
    return number;
}

// In a stripped program each word is a holder of its own, except in a run so long that it must be a
// table. Returns that table's name, or 0.
static uint32_t table_name(struct reader *reader, const struct root_span *span, uint64_t address) {
    enum { LONGEST_GAP_BYTES = 256, MOST_SEPARATE_POINTERS = 256 };
    struct modules *modules = &reader->sweep->scanned->modules;
    if (span->kind != ROOT_GLOBAL || modules_has_symbol(modules, address))
        return 0;
    if (address - reader->run.last > LONGEST_GAP_BYTES)
        reader->run = (__typeof__(reader->run)){.start = address};
    reader->run.last = address;
    if (++reader->run.count == MOST_SEPARATE_POINTERS) {
        char *first = name_root(span, reader->run.start, &reader->sweep->space, modules);
        reader->run.name =
            intern_and_free(&reader->graph->root_names, format_text("table at %s", first));
        free(first);
    }
    return reader->run.name;
}

static uint32_t root_name(struct reader *reader, const struct root_span *span, uint64_t address) {
    uint32_t table = table_name(reader, span, address);
    if (table)
        return table;
    if (span != reader->named_span)
        reader->span_name = intern_and_free(
            &reader->graph->root_names,
            name_root(span, address, &reader->sweep->space, &reader->sweep->scanned->modules));
    bool has_variables = span->kind == ROOT_GLOBAL || span->kind == ROOT_THREAD_LOCAL;
    reader->named_span = has_variables ? NULL : span;
    return reader->span_name;
}

static enum root_trust trust_in(const struct reader *reader, const struct root_span *span) {
    switch (span->kind) {
    case ROOT_GLOBAL:
        return modules_find(&reader->sweep->scanned->modules, span->start)->is_runtime
                   ? TRUST_RUNTIME
                   : TRUST_VARIABLE;
    case ROOT_THREAD_LOCAL:
        return TRUST_VARIABLE;
    case ROOT_STACK:
    case ROOT_REGISTERS:
        return TRUST_STACK;
    default:
        return TRUST_MAPPING;
    }
}

// The nodes of a list or a tree point back to the container, and never to a mere iterator.
static bool points_back(const struct reader *reader, uint64_t pointer, struct heap_place place,
                        uint64_t root_address) {
    struct target *target = reader->sweep->scanned->target;
    uint64_t links[NODE_LINK_WORDS], start = pointer;
    uint64_t size = MIN(sizeof links, place.object_bytes - place.offset) / 8 * 8;
    size = target->find_stored(target, &start, pointer + size);
    if (!size || !memory_read(&target->memory, start, links, size))
        return false;
    for (size_t i = 0; i < size / 8; i++)
        if (root_address - links[i] <= HEADER_REACH_BYTES)
            return true;
    return false;
}

static void add_root_edge(struct reader *reader, const struct root_span *span, uint64_t address,
                          uint64_t pointer, struct heap_place place) {
    bool names_roots = !reader->sweep->scanned->modules.names_nothing;
    enum root_trust trust = names_roots ? trust_in(reader, span) : TRUST_MAPPING;
    if (trust == TRUST_MAPPING && reader->is_in_mapping[place.id])
        return;
    reader->is_in_mapping[place.id] |= trust == TRUST_MAPPING;
    bool is_two_way =
        trust <= TRUST_STACK && !span->words && points_back(reader, pointer, place, address);
    uint32_t name = names_roots ? root_name(reader, span, address) : 0;
    *APPEND(reader->graph->root_edges) =
        (struct root_edge){place.id, name, trust,
                           (place.offset ? EDGE_INTERIOR : 0) | (is_two_way ? EDGE_TWO_WAY : 0)};
}

static void read_code(struct reader *reader, const struct root_span *span, struct words words) {
    for (size_t at = 0; at + 8 <= words.count * 8; at++) {
        uint64_t pointer;
        __builtin_memcpy(&pointer, (const char *)words.items + at, sizeof pointer);
        struct heap_place place = heap_map_follow(&reader->sweep->map, pointer);
        if (place.id != NO_OBJECT)
            add_root_edge(reader, span, words.address + at, pointer, place);
    }
}

static bool read_root(void *context, const struct root_span *span, struct words words) {
    struct reader *reader = context;
    bool has_brims = has_vector_brims(reader->sweep->scanned);
    if (span->kind == ROOT_DEAD_STACK)
        return true;
    if (span->kind == ROOT_CODE) {
        read_code(reader, span, words);
        return still_fits(reader);
    }
    for (size_t i = 0; i < words.count; i++) {
        struct heap_place place = heap_map_follow(&reader->sweep->map, words.items[i]);
        if (place.id == NO_OBJECT)
            continue;
        add_root_edge(reader, span, words.address + i * 8, words.items[i], place);
        i += has_brims && !span->words && is_vector_to_the_brim(words, i, place) ? 2 : 0;
    }
    return still_fits(reader);
}

static uint16_t class_of(struct reader *reader, uint64_t word) {
    enum { LOWEST_MAPPING = 1 << 16 };
    if (word < LOWEST_MAPPING || word % 8 || word >> ADDRESS_BITS)
        return 0;
    __auto_type cached = &reader->class_cache[word / 8 % CLASS_CACHE_SIZE];
    if (cached->word == word)
        return cached->class;
    const struct modules *modules = &reader->sweep->scanned->modules;
    if (!modules_find(modules, word))
        return 0;
    char *name = modules_name_class(modules, word);
    uint32_t number = name ? intern_and_free(&reader->graph->class_names, name) : 0;
    cached->word = word;
    return cached->class = number <= UINT16_MAX ? (uint16_t)number : 0;
}

// Objects come in order, and last of all comes the count of ids.
static void begin_nodes_up_to(struct reader *reader, uint32_t id) {
    struct graph *graph = reader->graph;
    while (reader->next_id <= id)
        graph->nodes[reader->next_id++] = (struct node){.first_edge = (uint32_t)graph->edges.count};
}

static bool start_object(void *context, const struct swept_object *object) {
    struct reader *reader = context;
    begin_nodes_up_to(reader, object->id);
    reader->graph->nodes[object->id].rank = size_rank(object->size_bytes);
    return true;
}

static bool read_object(void *context, const struct swept_object *object, struct words words) {
    enum { EDGES_BETWEEN_CHECKS = 1 << 16 };
    struct reader *reader = context;
    struct graph *graph = reader->graph;
    struct node *node = &graph->nodes[object->id];
    bool has_cxx = reader->sweep->scanned->modules.has_cxx;
    bool has_brims = has_vector_brims(reader->sweep->scanned);
    size_t count_before = graph->edges.count;
    uint32_t previous = object->id;
    for (size_t i = 0; i < words.count; i++) {
        struct heap_place place = heap_map_follow(&reader->sweep->map, words.items[i]);
        if (place.id == NO_OBJECT) {
            if (i < WORDS_WITH_VTABLE && has_cxx && words.address == object->address &&
                !node->class)
                node->class = class_of(reader, words.items[i]);
            continue;
        }
        if (place.id != previous && place.id != object->id) {
            if (graph->edges.count == node->first_edge)
                node->ahead = place.id;
            PUSH(graph->edges, (struct edge){place.id, field_at(object, words.address + i * 8),
                                             place.offset ? EDGE_INTERIOR : 0});
        }
        previous = place.id;
        i += has_brims && is_vector_to_the_brim(words, i, place) ? 2 : 0;
    }
    return count_before / EDGES_BETWEEN_CHECKS == graph->edges.count / EDGES_BETWEEN_CHECKS ||
           still_fits(reader);
}

// With small pages, a step of the search would miss the processor's table of pages too. The advice
// covers whole pages, so that the block stays one mapping, which realloc can move.
static void prefer_huge_pages(void *block, size_t size) {
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE), lead = (uintptr_t)block % page_bytes;
    if (size >= 4 * MIB)
        madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
}

// Under `check`, these are what the program has told LeakSanitizer to leave alone, the profiler's
// own, and what a forked child has inherited.
static void add_unrecorded_roots(struct graph *graph, const struct heap_map *map) {
    uint32_t name = string_table_add(&graph->root_names, "memory that is not checked");
    for (uint32_t id = 0; id < map->id_count; id++)
        if (!map->asked_bytes[id] && heap_map_is_used(map, id))
            PUSH(graph->root_edges, (struct root_edge){id, name, .trust = TRUST_RUNTIME});
}

bool graph_read(struct graph *graph, struct sweep *sweep, struct failure *failure) {
    uint32_t id_count = sweep->map.id_count;
    *graph = (struct graph){id_count, .nodes = malloc((id_count + 1) * sizeof *graph->nodes)};
    ARRAY_RESERVE(graph->edges, (size_t)sweep->map.used_count * USUAL_EDGES_PER_OBJECT + 1);
    prefer_huge_pages(graph->nodes, (id_count + 1) * sizeof *graph->nodes);
    prefer_huge_pages(graph->edges.items, graph->edges.capacity * sizeof(struct edge));
    struct reader reader = {graph, sweep, failure, .is_in_mapping = calloc(id_count + 1, 1)};
    bool is_read =
        sweep_run(sweep, &(struct sweep_visitor){read_root, start_object, read_object, &reader});
    begin_nodes_up_to(&reader, id_count);
    if (sweep->map.asked_bytes)
        add_unrecorded_roots(graph, &sweep->map);
    free(reader.is_in_mapping);
    return is_read;
}

void graph_shed(struct graph *graph) {
    free(graph->edges.items);
    free(graph->root_edges.items);
    memset(&graph->edges, 0, sizeof graph->edges);
    memset(&graph->root_edges, 0, sizeof graph->root_edges);
}

void graph_end(struct graph *graph) {
    graph_shed(graph);
    free(graph->nodes);
    string_table_end(&graph->root_names);
    string_table_end(&graph->class_names);
}
