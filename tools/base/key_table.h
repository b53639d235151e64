// The command's one keyed table. It numbers runs of bytes: equal ones get equal numbers, counted up
// from 0. What belongs to a key goes in an array beside it. For text, see string_table.h.
#pragma once

#include "dump/profile/array.h"
#include "dump/profile/hash_index.h"

#define KEY_NONE UINT32_MAX

struct key_place {
    uint32_t first_word, size_bytes;
};

// A zeroed table is empty.
struct key_table {
    ARRAY(struct key_place) keys;
    ARRAY(uint64_t) words; // so that a key may be any struct
    struct hash_index index;
};

// A key that is a struct must have no padding. The first returns KEY_NONE for a key that is new.
uint32_t key_table_find(const struct key_table *table, const void *key, size_t size);
uint32_t key_table_add(struct key_table *table, const void *key, size_t size);
void key_table_end(struct key_table *table);

// The address of the item that belongs to `key`, in an ARRAY that has one for each key of the
// table. For a new key, a zeroed item is added.
#define KEYED_ITEM(table, array, key)                                                     \
    __extension__({                                                                       \
        uint32_t key_number = key_table_add(&(table), &(key), sizeof(key));               \
        key_number < (array).count ? &(array).items[key_number] : ARRAY_EXTEND(array, 1); \
    })

// The pointer lasts until the next key is added.
static inline const void *key_table_get(const struct key_table *table, uint32_t number) {
    return table->words.items + table->keys.items[number].first_word;
}

static inline size_t key_table_size(const struct key_table *table, uint32_t number) {
    return table->keys.items[number].size_bytes;
}
