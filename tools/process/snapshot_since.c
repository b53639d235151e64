#include "tools/process/snapshot_since.h"

#include "dump/base/label_list.h"
#include "dump/profile/hash_index.h"

#include <stdlib.h>

// A frame keeps its number for a whole run, so keys from two snapshots can be compared.
struct site_key {
    const uint32_t *frames;
    const char *labels;
    size_t frame_bytes, label_bytes;
};

static struct site_key key_of(const struct snapshot *snapshot, const struct snapshot_site *site) {
    const char *labels = snapshot->text.items + site->labels;
    return (struct site_key){
        .frames = snapshot->stack_frames.items + site->frames.first,
        .labels = labels,
        .frame_bytes = site->frames.count * sizeof(uint32_t),
        .label_bytes = label_list_size(labels, LEDGER_LABELS_MAX) - 1,
    };
}

static uint32_t hash_of(struct site_key key) {
    return hash_bytes(key.frames, key.frame_bytes) ^ hash_bytes(key.labels, key.label_bytes);
}

static struct snapshot_site *find_site(const struct snapshot *snapshot,
                                       const struct hash_index *index, struct site_key key) {
    for (struct hash_search search = {.hash = hash_of(key)}; hash_index_next(index, &search);) {
        struct snapshot_site *site = &snapshot->sites.items[search.item];
        struct site_key found = key_of(snapshot, site);
        if (found.frame_bytes == key.frame_bytes && found.label_bytes == key.label_bytes &&
            memcmp(found.frames, key.frames, key.frame_bytes) == 0 &&
            memcmp(found.labels, key.labels, key.label_bytes) == 0)
            return site;
    }
    return NULL;
}

// In a busy process a site's parts are read at different moments, and can be slightly ahead.
static void take_away(uint64_t *total, uint64_t amount) {
    *total -= amount < *total ? amount : *total;
}

static void subtract_site(struct snapshot *later, const struct hash_index *index,
                          struct site_key key, const struct snapshot_site *earlier) {
    struct snapshot_site *site = find_site(later, index, key);
    if (!site || site->alloc_objects < earlier->alloc_objects ||
        site->alloc_bytes < earlier->alloc_bytes) {
        // Its labels have given way since, and their totals went to the unlabelled site.
        key.label_bytes = 0;
        site = find_site(later, index, key);
    }
    if (!site)
        return;
    take_away(&site->alloc_objects, earlier->alloc_objects);
    take_away(&site->alloc_bytes, earlier->alloc_bytes);
    site->objects_variance -= earlier->objects_variance;
    site->bytes_variance -= earlier->bytes_variance;
}

bool snapshot_subtract_allocated(struct snapshot *later, const struct snapshot *earlier) {
    struct hash_index index = {0};
    bool has_memory = true;
    for (uint32_t i = 0; has_memory && i < later->sites.count; i++)
        has_memory = hash_index_add(&index, hash_of(key_of(later, &later->sites.items[i])), i);
    ARRAY_EACH (site, earlier->sites)
        subtract_site(later, &index, key_of(earlier, site), site);
    free(index.slots);
    return has_memory;
}
