#include "tools/scan/fates.h"

#include "tools/base/memory.h"
#include "tools/scan/allowance.h"

#include <sys/param.h>

// Three words that look like a full vector could also be real pointers to two neighbours. They are
// taken for a vector only on the evidence of other objects of the same size, at the same word.
struct brim_evidence {
    uint32_t idle;      // times that the "end" was free memory, or an object that others hold
    uint32_t elsewhere; // times that the same pattern led to an object that is no neighbour
};

#define LEAST_IDLE_BRIMS 3

enum { RANK_COUNT = UINT8_MAX + 1, ROOT_RANK = 0 };

// Nearly every pointer is to a page with no suspect. A bit for each page, modulo this many, tells
// so from within the processor's cache.
enum { PAGE_FILTER_BITS = 1 << 20 };

struct sighting {
    uint32_t id;
    uint8_t fate, rank, field;
};

struct recheck {
    struct suspects *suspects;
    struct sweep *sweep;
    struct failure *failure;
    ARRAY(struct sighting) sightings; // from roots, and from objects that are no suspects
    uint8_t *seen_as;                 // the best fate in those, for each object; or 0
    uint8_t *ranks;                   // of each suspect that is still there; or 0
    uint64_t near_suspects[PAGE_FILTER_BITS / 64];
    struct brim_evidence brims[RANK_COUNT][FIELD_ANY + 1];
    // About the words that are being read:
    const struct swept_object *object; // NULL for a root
    bool is_from_suspect;
    enum fate plain_fate; // what a plain pointer among them gives
    uint64_t last_word, next_address;
};

void edges_start(struct edges *edges, uint32_t id_count) {
    *edges = (struct edges){.first = calloc(id_count + 1, sizeof *edges->first)};
    APPEND(edges->list); // so that the items are never NULL
    edges->list.count = 0;
}

// Edges that are added from now on are this object's. Objects come in order, and last of all comes
// the count of ids.
static void edges_move_to(struct edges *edges, uint32_t id) {
    while (edges->next_id <= id)
        edges->first[edges->next_id++] = (uint32_t)edges->list.count;
}

void edges_end(struct edges *edges) {
    free(edges->list.items);
    free(edges->first);
    *edges = (struct edges){0};
}

static bool improves(enum fate fate, enum fate own) {
    return fate != FATE_FREE && is_suspect(own) && fate < own;
}

size_t suspects_spare(struct suspects *suspects, uint32_t id, enum fate fate) {
    uint8_t *fates = suspects->fates;
    if (!improves(fate, fates[id]))
        return 0;
    ARRAY(uint32_t) pending = {0};
    size_t count = !is_suspect(fate);
    fates[id] = fate;
    for (*APPEND(pending) = id; pending.count;) {
        uint32_t source = pending.items[--pending.count];
        EDGES_EACH(edge, suspects->edges, source) {
            enum fate passed = edge->flags ? MAX(fates[source], edge->flags) : FATE_FREE;
            if (!improves(passed, fates[edge->target]))
                continue;
            fates[edge->target] = passed;
            count += !is_suspect(passed);
            *APPEND(pending) = edge->target;
        }
    }
    free(pending.items);
    return count;
}

static uint8_t rank_of_source(const struct recheck *recheck) {
    return recheck->object ? size_rank(recheck->object->size_bytes) : ROOT_RANK;
}

static void mark_pages_of_suspects(struct recheck *recheck) {
    const struct suspects *suspects = recheck->suspects;
    ARRAY_EACH (extent, suspects->map->extents) {
        bool has_suspect = false;
        for (uint32_t slot = 0; slot < extent->object_count; slot++)
            has_suspect |= is_suspect(suspects->fates[extent->first_id + slot]);
        uint64_t end = extent->first_object + extent->object_count * extent->object_bytes;
        for (uint64_t page = extent->first_object >> MAP_PAGE_BITS;
             has_suspect && page <= end >> MAP_PAGE_BITS; page++)
            recheck->near_suspects[page % PAGE_FILTER_BITS / 64] |= UINT64_C(1) << page % 64;
    }
}

// It also holds for the end of a suspect.
static inline bool may_be_suspect(const struct recheck *recheck, uint64_t pointer) {
    uint64_t page = pointer >> MAP_PAGE_BITS;
    return heap_map_may_hold(recheck->suspects->map, pointer) &&
           recheck->near_suspects[page % PAGE_FILTER_BITS / 64] >> page % 64 & 1;
}

// Returns whether the pointer leads to a suspect.
static bool note(struct recheck *recheck, uint64_t pointer, enum fate fate, uint8_t field) {
    struct suspects *suspects = recheck->suspects;
    uint32_t id = heap_map_follow(suspects->map, pointer).id;
    if (id == NO_OBJECT || !is_suspect(suspects->fates[id]))
        return false;
    fate = MAX(fate, recheck->plain_fate);
    if (recheck->is_from_suspect) {
        *APPEND(suspects->edges.list) = (struct edge){id, field, fate};
    } else if (!recheck->seen_as[id] || fate < recheck->seen_as[id]) {
        // A sighting that may yet be explained as a vector's end must not hide another.
        recheck->seen_as[id] = fate == FATE_END_POINTER ? 0 : fate;
        *APPEND(recheck->sightings) = (struct sighting){id, fate, rank_of_source(recheck), field};
    }
    return true;
}

// Stands for the field of a pointer that is not the end of a vector.
#define NO_FIELD UINT8_MAX

// Returns whether the next two words are a vector's, and have been dealt with.
static bool note_vector(struct recheck *recheck, struct words words, size_t at,
                        struct heap_place begin) {
    if (begin.offset || at + 2 >= words.count)
        return false;
    uint8_t field = recheck->object ? field_at(recheck->object, words.address + at * 8) : 0;
    struct brim_evidence *evidence = &recheck->brims[rank_of_source(recheck)][field];
    uint64_t start = words.items[at], end = words.items[at + 1], brim = words.items[at + 2];
    if (is_vector_to_the_brim(words, at, begin)) {
        evidence->idle += !note(recheck, brim, FATE_END_POINTER, field);
        return true;
    }
    if (end != start && (end == brim || end - start < begin.object_bytes) &&
        brim - start > begin.object_bytes)
        evidence->elsewhere += heap_map_find(&recheck->sweep->map, brim).id != NO_OBJECT;
    return false;
}

// Only a large object's end is no other object's start.
static void note_end_pointer(struct recheck *recheck, uint64_t word) {
    enum { LEAST_LARGE_BYTES = 16384 };
    struct heap_place before = heap_map_find(recheck->suspects->map, word - 1);
    if (before.id != NO_OBJECT && before.object_bytes >= LEAST_LARGE_BYTES &&
        before.offset == before.object_bytes - 1)
        note(recheck, word - 1, FATE_END_POINTER, NO_FIELD);
}

static void note_unaligned(struct recheck *recheck, struct words words) {
    uint64_t low = words.address == recheck->next_address ? recheck->last_word : 0;
    for (size_t i = 0; i < words.count; low = words.items[i++]) {
        uint64_t high = words.items[i];
        if (!low && !high)
            continue;
#pragma GCC unroll 7
        for (unsigned shift = 8; shift < 64; shift += 8) {
            uint64_t pointer = low >> shift | high << (64 - shift);
            if (may_be_suspect(recheck, pointer))
                note(recheck, pointer, FATE_UNALIGNED, NO_FIELD);
        }
    }
    recheck->last_word = low;
    recheck->next_address = words.address + words.count * 8;
}

// Whether the next two words could be the end and the capacity of what this one points to.
static bool may_be_vector(struct words words, size_t at) {
    return at + 2 < words.count && words.items[at] && words.items[at + 1] && words.items[at + 2];
}

static void note_words(struct recheck *recheck, struct words words, bool may_have_vectors) {
    const struct heap_map *map = recheck->suspects->map;
    for (size_t i = 0; i < words.count; i++) {
        uint64_t word = words.items[i], untagged = word % (UINT64_C(1) << ADDRESS_BITS);
        if (word != untagged) {
            if (may_be_suspect(recheck, untagged))
                note(recheck, untagged, FATE_TAGGED, NO_FIELD);
            continue;
        }
        bool is_near = may_be_suspect(recheck, word);
        if (is_near)
            note(recheck, word, FATE_MOVING, NO_FIELD);
        else if (!may_have_vectors || !may_be_vector(words, i))
            continue;
        struct heap_place place = heap_map_find(&recheck->sweep->map, word);
        if (place.id == NO_OBJECT && !map->asked_bytes)
            note_end_pointer(recheck, word);
        else if (place.id != NO_OBJECT && may_have_vectors && note_vector(recheck, words, i, place))
            i += 2;
    }
    note_unaligned(recheck, words);
}

// The first pass's edges have been freed, so these may have nearly all of the allowance.
static bool still_fits(const struct recheck *recheck) {
    const struct scanned_heap *scanned = recheck->sweep->scanned;
    size_t edge_count = recheck->suspects->edges.list.count;
    if (edge_count > INT32_MAX)
        return fail(recheck->failure, "%s: its heap has too many pointers to scan",
                    scanned->target->name);
    return allowance_covers(scanned->allowed_bytes,
                            edge_count * sizeof(struct edge) +
                                recheck->sightings.count * sizeof(struct sighting),
                            scanned->target->name, recheck->failure);
}

static bool read_root(void *context, const struct root_span *span, struct words words) {
    struct recheck *recheck = context;
    const struct scanned_heap *scanned = recheck->sweep->scanned;
    bool is_dead = span->kind == ROOT_DEAD_STACK;
    // Dead stack stands in for the registers that cannot be seen. At an exit they all can.
    if (is_dead && scanned->target->kind == TARGET_EXITING)
        return true;
    recheck->plain_fate = is_dead ? FATE_DEAD_STACK : FATE_MOVING;
    note_words(recheck, words,
               has_vector_brims(scanned) && !span->words && span->kind != ROOT_CODE);
    return still_fits(recheck);
}

static bool start_object(void *context, const struct swept_object *object) {
    struct recheck *recheck = context;
    struct suspects *suspects = recheck->suspects;
    struct heap_place before = heap_map_find(suspects->map, object->address);
    recheck->plain_fate = FATE_MOVING;
    recheck->next_address = 0;
    recheck->is_from_suspect = before.id != NO_OBJECT && is_suspect(suspects->fates[before.id]) &&
                               !before.offset && before.object_bytes == object->size_bytes;
    if (recheck->is_from_suspect) {
        edges_move_to(&suspects->edges, before.id);
        recheck->ranks[before.id] = size_rank(object->size_bytes);
    }
    return true;
}

static bool read_object(void *context, const struct swept_object *object, struct words words) {
    struct recheck *recheck = context;
    recheck->object = object;
    note_words(recheck, words, has_vector_brims(recheck->sweep->scanned));
    return still_fits(recheck);
}

static bool is_vector_end(const struct recheck *recheck, uint8_t rank, uint8_t field) {
    if (field == NO_FIELD || rank == ROOT_RANK)
        return false;
    const struct brim_evidence *evidence = &recheck->brims[rank][field];
    return evidence->idle >= LEAST_IDLE_BRIMS && evidence->idle > evidence->elsewhere;
}

static size_t apply_sightings(struct recheck *recheck) {
    struct suspects *suspects = recheck->suspects;
    for (uint32_t id = 0; id < suspects->map->id_count; id++) {
        if (is_suspect(suspects->fates[id]) && !recheck->ranks[id])
            suspects->fates[id] = FATE_FREE;
        EDGES_EACH(edge, suspects->edges, id)
        if (is_vector_end(recheck, recheck->ranks[id], edge->field))
            edge->flags = FATE_FREE;
    }
    size_t count = 0;
    ARRAY_EACH (sighting, recheck->sightings)
        if (!is_vector_end(recheck, sighting->rank, sighting->field))
            count += suspects_spare(suspects, sighting->id, sighting->fate);
    // What was doubtful already may point to other suspects by now.
    for (uint32_t id = 0; id < suspects->map->id_count; id++)
        if (is_suspect(suspects->fates[id]) && suspects->fates[id] != FATE_LOST)
            EDGES_EACH(edge, suspects->edges, id)
    if (edge->flags)
        suspects_spare(suspects, edge->target, MAX(suspects->fates[id], edge->flags));
    return count;
}

bool suspects_recheck(struct suspects *suspects, struct sweep *sweep, size_t *spared_count,
                      struct failure *failure) {
    uint32_t id_count = suspects->map->id_count;
    struct recheck *recheck = calloc(1, sizeof *recheck);
    recheck->suspects = suspects;
    recheck->sweep = sweep;
    recheck->failure = failure;
    recheck->seen_as = calloc(id_count + 1, sizeof *recheck->seen_as);
    recheck->ranks = calloc(id_count + 1, sizeof *recheck->ranks);
    mark_pages_of_suspects(recheck);
    edges_end(&suspects->edges);
    edges_start(&suspects->edges, id_count);
    bool is_read =
        sweep_run(sweep, &(struct sweep_visitor){read_root, start_object, read_object, recheck});
    edges_move_to(&suspects->edges, id_count);
    *spared_count = is_read ? apply_sightings(recheck) : 0;
    free(recheck->sightings.items);
    free(recheck->seen_as);
    free(recheck->ranks);
    free(recheck);
    return is_read;
}
