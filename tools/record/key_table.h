// Numbers runs of bytes: equal ones get equal numbers, counted up from 0. A zeroed table is empty.
#pragma once

#include "dump/profile/hash_index.h"
#include "dump/profile/profile.h"

struct key_table {
    ARRAY(struct profile_span) keys; // in `words`, with their sizes in bytes
    ARRAY(uint64_t) words;           // so that a key may be any struct
    struct hash_index index;
};

// Both return PROFILE_NONE: the first for a key that is new, the second when memory runs out.
// A key that is a struct must have no padding.
uint32_t key_table_find(const struct key_table *table, const void *key, size_t size);
uint32_t key_table_add(struct key_table *table, const void *key, size_t size);
void key_table_end(struct key_table *table);

// The pointer lasts until the next key is added.
static inline const void *key_table_get(const struct key_table *table, uint32_t number) {
    return table->words.items + table->keys.items[number].first;
}

static inline size_t key_table_size(const struct key_table *table, uint32_t number) {
    return table->keys.items[number].count;
}
