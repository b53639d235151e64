// The shortest chain from a root is often the wrong one, because padding and unwritten bytes keep
// stale pointers. What tells a real pointer from a stale one is that its like is found in most
// objects of the same type. Types are not known, so a *group* stands in for one: the objects that
// were reached from one root by the same kind of step. A *field* is a kind of step out of a group:
// the word that the pointer is in, and the size of its target.
//
// The search is best-first. Each edge waits in its field, and the field whose turn comes first
// claims all the objects that are waiting in it.
#include "tools/scan/ownership.h"

#include "dump/base/golden_ratio.h"
#include "dump/base/units.h"
#include "dump/profile/hash_index.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/scan/links.h"

#include <sys/param.h>

enum turn {
    TURN_CERTAIN, // globals and thread-locals, two-way links, and fields that nearly all members
                  // have
    TURN_COMMON,  // fields that about half have, and arrays
    TURN_FAIR,    // fields that a quarter have
    TURN_STACK,
    TURN_MAPPING,
    TURN_RARE, // the first of several, each for fields half as common as the one before
    TURN_RAREST = TURN_RARE + 12,
    TURN_RUNTIME, // the C library's globals, whose buffers are full of stale words
    // One-way pointers into a list or a tree are mostly iterators or stale. They get a second
    // round of all the turns above.
    TURN_INTRUDING,
    TURN_COUNT = 2 * TURN_INTRUDING,
    NO_TURN = TURN_COUNT
};

// So many members with the same field are no accident.
#define ESTABLISHED_HITS 8
// An array counts as one member for each so many bytes. Hash tables are sparse, and their elements
// may be large.
#define ARRAY_BYTES_PER_MEMBER 128
// Each large object starts at a random offset, so a stale word is unlikely to hit that exactly.
#define LARGE_OBJECT_BYTES (16 * KIB)
// Past this many fields, new ones are told apart only by their targets, which bounds the memory.
#define MOST_FIELDS_IN_ALL (1 << 18)

enum { MOST_PREFETCHED_EDGES = 8 }; // of one object

enum step_flag { STEP_INTERIOR = 1, STEP_TWO_WAY = 2, STEP_INTRUDING = 4, STEP_FROM_ROOT = 8 };

struct step {
    uint32_t from; // a group, for a field; a root, for a group
    uint8_t source_rank, word, target_rank, flags;
};

struct group {
    struct step step;
    uint64_t members;
};

struct waiting_edge {
    uint32_t target, path;
};

typedef ARRAY(struct waiting_edge) waiting_list;

struct field {
    struct step step;
    uint32_t target_group; // 0 until it has claimed something
    uint32_t hits, last_target;
    uint32_t plain; // for an intruding field: the one that is otherwise alike, and counts its hits
    waiting_list waiting;
    uint8_t turn;    // the earliest that it is queued for
    bool is_touched; // edges have joined it since it was last queued
};

struct queue {
    ARRAY(uint32_t) fields;
    size_t next;
};

struct search {
    struct graph *graph;
    struct ownership *result;
    // Item 0 of each is unused, so that 0 can stand for none.
    ARRAY(struct group) groups;
    ARRAY(struct field) fields;
    struct hash_index group_index, field_index, path_index;
    waiting_list spare; // empty; a long list takes a turn for each node, and must not allocate
    ARRAY(uint32_t) touched;
    struct queue queues[TURN_COUNT];
    uint32_t claimed_count;
    uint32_t ahead; // the last node that was prefetched; along a list, the next to be offered
};

// This runs for every edge, where hash_bytes would take most of the time.
static uint32_t hash_word(uint64_t word) {
    word *= GOLDEN_MULTIPLIER;
    return (uint32_t)((word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

static uint64_t step_key(struct step step) {
    uint64_t key;
    _Static_assert(sizeof step == sizeof key, "a step has no padding");
    __builtin_memcpy(&key, &step, sizeof key);
    return key;
}

static uint32_t find_group(struct search *search, struct step step) {
    struct hash_search found = {.hash = hash_word(step_key(step))};
    while (hash_index_next(&search->group_index, &found))
        if (step_key(search->groups.items[found.item].step) == step_key(step))
            return found.item;
    hash_index_add(&search->group_index, found.hash, search->groups.count);
    APPEND(search->groups)->step = step;
    return (uint32_t)search->groups.count - 1;
}

static struct field *find_field(struct search *search, struct step step) {
    struct hash_search found = {.hash = hash_word(step_key(step))};
    while (hash_index_next(&search->field_index, &found))
        if (step_key(search->fields.items[found.item].step) == step_key(step))
            return &search->fields.items[found.item];
    if (search->fields.count > MOST_FIELDS_IN_ALL && step.from) {
        step.from = step.source_rank = 0;
        step.word = step.flags & STEP_FROM_ROOT ? step.word : 0;
        return find_field(search, step);
    }
    hash_index_add(&search->field_index, found.hash, search->fields.count);
    struct field *field = APPEND(search->fields);
    *field = (struct field){.step = step, .last_target = NO_OBJECT, .turn = NO_TURN};
    return field;
}

static uint32_t find_path(struct search *search, struct path path) {
    struct ownership *result = search->result;
    struct hash_search found = {
        .hash = hash_word((uint64_t)path.parent << 32 ^ (uint64_t)path.class << 16 ^ path.root)};
    while (hash_index_next(&search->path_index, &found)) {
        const struct path *known = &result->paths.items[found.item];
        if (known->root == path.root && known->parent == path.parent && known->class == path.class)
            return found.item;
    }
    hash_index_add(&search->path_index, found.hash, result->paths.count);
    *APPEND(result->paths) = path;
    return (uint32_t)result->paths.count - 1;
}

// A class that is on the path already is a node of a recursive structure, and adds nothing.
static uint32_t extend_path(struct search *search, uint32_t number, uint16_t class) {
    const struct path *paths = search->result->paths.items;
    if (!class || paths[number].length == PATH_LENGTH_MAX)
        return number;
    for (uint32_t part = number; part; part = paths[part].parent)
        if (paths[part].class == class)
            return part;
    return find_path(search,
                     (struct path){paths[number].root, number, class, paths[number].length + 1});
}

// For an edge from a root, `word` holds the trust level and not an offset.
static enum turn turn_of_root(struct step step) {
    static const enum turn TURNS[] = {[TRUST_VARIABLE] = TURN_CERTAIN,
                                      [TRUST_STACK] = TURN_STACK,
                                      [TRUST_MAPPING] = TURN_MAPPING,
                                      [TRUST_RUNTIME] = TURN_RUNTIME};
    return step.flags & STEP_TWO_WAY ? TURN_CERTAIN : TURNS[step.word];
}

static enum turn turn_by_share(const struct field *field, uint64_t members) {
    uint64_t hits = field->hits;
    bool is_interior = field->step.flags & STEP_INTERIOR;
    // The unused end of an array can be dense with stale pointers. And a stale word is more likely
    // to point inside an object than a real one is, so such a field needs more witnesses.
    bool is_suspicious = field->step.word == FIELD_ANY || (is_interior && hits < ESTABLISHED_HITS);
    if (hits * 4 >= members * 3 && !is_suspicious)
        return TURN_CERTAIN;
    if (hits * 5 >= members * 2)
        return TURN_COMMON;
    if (hits * 4 >= members ||
        (!is_interior && size_of_rank(field->step.target_rank) >= LARGE_OBJECT_BYTES))
        return TURN_FAIR;
    enum turn turn = TURN_RARE;
    for (hits *= 8; hits < members && turn < TURN_RAREST; hits *= 2)
        turn++;
    return turn;
}

static enum turn turn_of(const struct search *search, const struct field *field) {
    struct step step = field->step;
    unsigned round = step.flags & STEP_INTRUDING ? TURN_INTRUDING : 0;
    if (step.flags & STEP_FROM_ROOT)
        return round + turn_of_root(step);
    if (step.flags & STEP_TWO_WAY)
        return TURN_CERTAIN;
    if (!step.from)
        return round + TURN_RAREST;
    const struct field *counted = round ? &search->fields.items[field->plain] : field;
    enum turn turn = turn_by_share(counted, search->groups.items[step.from].members);
    // A list goes on through a node that stale pointers have made look like part of another.
    bool continues_list = turn == TURN_CERTAIN && counted->hits >= ESTABLISHED_HITS &&
                          step.source_rank == step.target_rank;
    return continues_list ? turn : round + turn;
}

static void enqueue(struct search *search, uint32_t number, enum turn turn) {
    search->fields.items[number].turn = turn;
    PUSH(search->queues[turn].fields, number);
}

static void enqueue_touched(struct search *search) {
    ARRAY_EACH (number, search->touched) {
        struct field *field = &search->fields.items[*number];
        field->is_touched = false;
        enum turn turn = turn_of(search, field);
        if (turn < field->turn)
            enqueue(search, *number, turn);
    }
    search->touched.count = 0;
}

static void offer(struct search *search, struct step step, uint32_t target, uint8_t edge_flags,
                  uint32_t path) {
    const struct node *node = &search->graph->nodes[target];
    step.target_rank = node->rank;
    step.flags |= (edge_flags & EDGE_INTERIOR ? STEP_INTERIOR : 0) |
                  (edge_flags & EDGE_TWO_WAY ? STEP_TWO_WAY : 0);
    struct field *field = find_field(search, step);
    // Members that all point to one object share it, and none of them owns it.
    field->hits += target != field->last_target;
    field->last_target = target;
    if (node->path)
        return;
    if (is_intruding(edge_flags, node->links)) {
        uint32_t plain = (uint32_t)(field - search->fields.items);
        step.flags |= STEP_INTRUDING;
        field = find_field(search, step);
        field->plain = plain;
    }
    if (field->waiting.count < LOOK_AHEAD) { // too few for take_turn to look ahead in
        prefetch_onward(search->graph, target);
        prefetch_edges(search->graph, search->ahead);
        search->ahead = node->ahead;
    }
    PUSH(field->waiting, (struct waiting_edge){target, path});
    if (!field->is_touched)
        PUSH(search->touched, (uint32_t)(field - search->fields.items));
    field->is_touched = true;
}

static void claim(struct search *search, uint32_t id, uint32_t group, uint32_t path) {
    enum { CLAIMS_BETWEEN_PROGRESS = 1 << 16 };
    const struct graph *graph = search->graph;
    struct node *node = &graph->nodes[id];
    node->path = path = extend_path(search, path, node->class);
    uint64_t size_bytes = size_of_rank(node->rank);
    search->groups.items[group].members +=
        size_bytes > MOST_FIELDS * sizeof(uint64_t) ? size_bytes / ARRAY_BYTES_PER_MEMBER : 1;
    NODE_EDGES_EACH(edge, graph, id) {
        if (edge_end - edge > LOOK_AHEAD)
            prefetch_later_target(graph, edge);
        // Links back to where the search came from are half of all edges in a tree.
        if (!(edge->flags & EDGE_TWO_WAY) || !graph->nodes[edge->target].path)
            offer(search, (struct step){group, node->rank, .word = edge->field}, edge->target,
                  edge->flags, path);
    }
    if (++search->claimed_count % CLAIMS_BETWEEN_PROGRESS == 0)
        progress_show("finding holders: %.0f%%", 100.0 * search->claimed_count / graph->id_count);
}

// Groups are kept by root and not by the whole way from it, so a long list makes only one.
static uint32_t target_group(struct search *search, struct field *field) {
    struct step step = field->step;
    if (!(step.flags & STEP_FROM_ROOT))
        step.from = search->groups.items[step.from].step.from;
    step.flags &= STEP_INTERIOR | STEP_FROM_ROOT;
    if (!field->target_group)
        field->target_group = find_group(search, step);
    return field->target_group;
}

static void take_turn(struct search *search, uint32_t number) {
    enum { MOST_SPARE_EDGES = 32 };
    struct field *field = &search->fields.items[number];
    uint32_t group = target_group(search, field);
    waiting_list waiting = field->waiting;
    field->waiting = search->spare;
    field->turn = NO_TURN;
    while (waiting.count) {
        const struct waiting_edge *edge = &waiting.items[--waiting.count];
        if (waiting.count >= LOOK_AHEAD)
            prefetch_in_stages(search->graph, edge[-LOOK_AHEAD].target,
                               edge[-LOOK_AHEAD * 2 / 3].target, edge[-LOOK_AHEAD / 3].target,
                               MOST_PREFETCHED_EDGES);
        if (!search->graph->nodes[edge->target].path)
            claim(search, edge->target, group, edge->path);
    }
    if (waiting.capacity > MOST_SPARE_EDGES) {
        free(waiting.items);
        waiting = (waiting_list){0};
    }
    search->spare = waiting;
    enqueue_touched(search);
}

// Returns 0 when no field is waiting.
static uint32_t next_field(struct search *search) {
    for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
        struct queue *queue = &search->queues[turn];
        while (queue->next < queue->fields.count) {
            uint32_t number = queue->fields.items[queue->next++];
            if (queue->next == queue->fields.count)
                queue->next = queue->fields.count = 0;
            const struct field *field = &search->fields.items[number];
            if (field->turn != turn)
                continue;                                // it has had an earlier turn since
            enum turn deserved = turn_of(search, field); // its group may have grown without it
            if (deserved <= turn)
                return number;
            enqueue(search, number, deserved);
        }
    }
    return 0;
}

static void find_paths(struct ownership *ownership, struct graph *graph) {
    struct search search = {.graph = graph, .result = ownership};
    mark_links(graph);
    APPEND(search.groups);
    APPEND(search.fields);
    APPEND(ownership->paths);
    ARRAY_EACH (edge, graph->root_edges)
        offer(&search, (struct step){edge->root, .word = edge->trust, .flags = STEP_FROM_ROOT},
              edge->target, edge->flags, find_path(&search, (struct path){.root = edge->root}));
    enqueue_touched(&search);
    for (uint32_t number; (number = next_field(&search));)
        take_turn(&search, number);

    for (enum turn turn = 0; turn < TURN_COUNT; turn++)
        free(search.queues[turn].fields.items);
    ARRAY_EACH (field, search.fields)
        free(field->waiting.items);
    free(search.groups.items);
    free(search.fields.items);
    free(search.spare.items);
    free(search.touched.items);
    free(search.group_index.slots);
    free(search.field_index.slots);
    free(search.path_index.slots);
}

typedef ARRAY(uint32_t) id_list;

static inline void note_root(const struct ownership *ownership, struct node *nodes, uint32_t id,
                             uint32_t root, id_list *shared) {
    if (nodes[id].other_root || root == ownership->paths.items[nodes[id].path].root)
        return;
    nodes[id].other_root = root;
    PUSH(*shared, id);
}

// An object has a second root if a root or an object of another root points to it, or if an
// object of its own root that has a second one does.
static void find_other_roots(const struct ownership *ownership, struct graph *graph) {
    struct node *nodes = graph->nodes;
    id_list shared = {0};
    progress_show("finding what several roots reach");
    for (uint32_t id = 0; id < graph->id_count; id++)
        nodes[id].other_root = 0;
    ARRAY_EACH (edge, graph->root_edges)
        note_root(ownership, nodes, edge->target, edge->root, &shared);
    for (uint32_t id = 0; id < graph->id_count; id++) {
        if (!nodes[id].path)
            continue;
        uint32_t root = ownership->paths.items[nodes[id].path].root;
        NODE_EDGES_EACH(edge, graph, id) {
            prefetch_later_target(graph, edge);
            note_root(ownership, nodes, edge->target, root, &shared);
        }
    }
    for (size_t next = 0; next < shared.count; next++) {
        const uint32_t *ids = &shared.items[next], id = *ids;
        if (shared.count - next > LOOK_AHEAD)
            prefetch_in_stages(graph, ids[LOOK_AHEAD], ids[LOOK_AHEAD * 2 / 3], ids[LOOK_AHEAD / 3],
                               MOST_PREFETCHED_EDGES);
        else
            prefetch_onward(graph, id);
        NODE_EDGES_EACH(edge, graph, id) {
            if (edge_end - edge > LOOK_AHEAD)
                prefetch_later_target(graph, edge);
            note_root(ownership, nodes, edge->target, nodes[id].other_root, &shared);
        }
    }
    free(shared.items);
}

void ownership_find(struct ownership *ownership, struct graph *graph) {
    *ownership = (struct ownership){0};
    find_paths(ownership, graph);
    find_other_roots(ownership, graph);
}

static inline void reach(struct graph *graph, uint32_t id, id_list *pending) {
    if (graph->nodes[id].path)
        return;
    graph->nodes[id].path = 1;
    graph->nodes[id].other_root = 0;
    prefetch_onward(graph, id);
    PUSH(*pending, id);
}

void ownership_reach(struct ownership *ownership, struct graph *graph) {
    *ownership = (struct ownership){0};
    ARRAY_EXTEND(ownership->paths, 2);
    id_list pending = {0};
    ARRAY_EACH (edge, graph->root_edges)
        reach(graph, edge->target, &pending);
    while (pending.count) {
        uint32_t id = pending.items[--pending.count];
        NODE_EDGES_EACH(edge, graph, id)
        reach(graph, edge->target, &pending);
    }
    free(pending.items);
}

void ownership_end(struct ownership *ownership) {
    free(ownership->paths.items);
    *ownership = (struct ownership){0};
}
