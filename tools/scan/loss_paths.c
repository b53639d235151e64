#include "tools/scan/loss_paths.h"

#include "tools/base/memory.h"

#include <inttypes.h>

// Each depth makes a sample of its own in the profile, and only the first few tell anything.
enum { DEEPEST = 9 };

static bool leads_to_loss(const struct suspects *suspects, const struct edge *edge) {
    return edge->flags == FATE_MOVING && suspects->fates[edge->target] == FATE_LOST;
}

struct loss_paths loss_paths_find(const struct scanned_heap *scanned,
                                  const struct suspects *suspects, const uint8_t *losses) {
    uint32_t id_count = suspects->map->id_count;
    struct loss_paths paths = {scanned, suspects, calloc(id_count + 1, sizeof *paths.tops),
                               .depths = calloc(id_count + 1, sizeof *paths.depths)};
    ARRAY(uint32_t) queue = {0};
    for (uint32_t id = 0; id < id_count; id++) {
        if (!(losses[id] & LOSS_DIRECT))
            continue;
        paths.tops[id] = *APPEND(queue) = id;
        paths.depths[id] = 1;
    }
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t source = queue.items[next];
        EDGES_EACH(edge, suspects->edges, source) {
            if (!leads_to_loss(suspects, edge) || paths.depths[edge->target])
                continue;
            paths.tops[edge->target] = paths.tops[source];
            paths.depths[edge->target] = paths.depths[source] + (paths.depths[source] <= DEEPEST);
            *APPEND(queue) = edge->target;
        }
    }
    free(queue.items);
    return paths;
}

static int compare_with_extent(const void *key, const void *item) {
    uint32_t id = *(const uint32_t *)key;
    const struct heap_extent *extent = item;
    return id < extent->first_id ? -1 : id - extent->first_id >= extent->object_count;
}

static const struct heap_extent *extent_of(const struct heap_map *map, uint32_t id) {
    return bsearch(&id, map->extents.items, map->extents.count, sizeof *map->extents.items,
                   compare_with_extent);
}

// The direct loss is often small, and so seldom a sample. Its class, or else its size, is known.
static uint32_t describe(struct loss_paths *paths, uint32_t top) {
    const struct heap_extent *extent = extent_of(paths->suspects->map, top);
    struct target *target = paths->scanned->target;
    uint64_t address = extent->first_object + (top - extent->first_id) * extent->object_bytes;
    char *class =
        paths->scanned->modules.has_cxx &&
                target->find_stored(target, &address, address + sizeof address)
            ? modules_name_class(&paths->scanned->modules, memory_word(&target->memory, address))
            : NULL;
    char *text = class ? format_text("%s objects", class)
                       : format_text("%" PRIu64 " B objects", extent->object_bytes);
    uint32_t number = string_table_add(&paths->texts, text);
    free(class);
    free(text);
    return number;
}

// A link of a list or a tree is as much the loss as the first one is.
static bool is_like_its_top(const struct loss_paths *paths, uint32_t id) {
    const struct suspects *suspects = paths->suspects;
    bool has_edge = false;
    EDGES_EACH(edge, suspects->edges, id) {
        has_edge |= leads_to_loss(suspects, edge);
    }
    return has_edge && extent_of(suspects->map, id)->object_bytes ==
                           extent_of(suspects->map, paths->tops[id])->object_bytes;
}

struct loss_path loss_path_of(struct loss_paths *paths, uint32_t id) {
    if (!paths->depths[id])
        return (struct loss_path){0};
    uint32_t *text = KEYED_ITEM(paths->known_tops, paths->top_texts, paths->tops[id]);
    if (!*text)
        *text = describe(paths, paths->tops[id]);
    return (struct loss_path){*text, is_like_its_top(paths, id) ? 0 : paths->depths[id] - 1U};
}

void loss_paths_end(struct loss_paths *paths) {
    free(paths->tops);
    free(paths->depths);
    free(paths->top_texts.items);
    string_table_end(&paths->texts);
    key_table_end(&paths->known_tops);
}
