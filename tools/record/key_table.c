#include "tools/record/key_table.h"

#include <stdlib.h>
#include <string.h>

#include "tools/base/memory.h"

uint32_t key_table_find(const struct key_table *table, const void *key, size_t size) {
    struct hash_search search = {.hash = hash_bytes(key, size)};
    while (hash_index_next(&table->index, &search))
        if (key_table_size(table, search.item) == size &&
            memcmp(key_table_get(table, search.item), key, size) == 0)
            return search.item;
    return PROFILE_NONE;
}

uint32_t key_table_add(struct key_table *table, const void *key, size_t size) {
    uint32_t number = key_table_find(table, key, size);
    if (number != PROFILE_NONE)
        return number;
    struct profile_span span = {table->words.count, size};
    uint64_t *room = ARRAY_EXTEND(table->words, size / sizeof *room + 1);
    struct profile_span *added = room ? APPEND(table->keys) : NULL;
    if (!added)
        return PROFILE_NONE;
    memcpy(room, key, size);
    *added = span;
    number = table->keys.count - 1;
    return hash_index_add(&table->index, hash_bytes(key, size), number) ? number : PROFILE_NONE;
}

void key_table_end(struct key_table *table) {
    free(table->keys.items);
    free(table->words.items);
    free(table->index.slots);
}
