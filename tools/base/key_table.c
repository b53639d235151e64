#include "tools/base/key_table.h"

#include <string.h>

#include "tools/base/memory.h"

static uint32_t find_hashed(const struct key_table *table, const void *key, size_t size,
                            uint32_t hash) {
    for (struct hash_search search = {.hash = hash}; hash_index_next(&table->index, &search);)
        if (key_table_size(table, search.item) == size &&
            (!size || memcmp(key_table_get(table, search.item), key, size) == 0))
            return search.item;
    return KEY_NONE;
}

uint32_t key_table_find(const struct key_table *table, const void *key, size_t size) {
    return find_hashed(table, key, size, hash_bytes(key, size));
}

uint32_t key_table_add(struct key_table *table, const void *key, size_t size) {
    uint32_t hash = hash_bytes(key, size), number = find_hashed(table, key, size, hash);
    if (number != KEY_NONE)
        return number;
    *APPEND(table->keys) = (struct key_place){table->words.count, size};
    uint64_t *room = ARRAY_EXTEND(table->words, (size + sizeof *room - 1) / sizeof *room);
    if (size)
        memcpy(room, key, size);
    hash_index_add(&table->index, hash, table->keys.count - 1);
    return table->keys.count - 1;
}

void key_table_end(struct key_table *table) {
    free(table->keys.items);
    free(table->words.items);
    free(table->index.slots);
    *table = (struct key_table){0};
}
