#include "dump/profile/string_table.h"

#include <stdlib.h>
#include <string.h>

enum { TEXT_BLOCK_BYTES = 32768 };

// Text is kept in blocks that never move, so that pointers to it stay good.
struct text_block {
    struct text_block *previous;
    size_t used, size;
    char text[];
};

static const char *store_text(struct string_table *table, const char *string, size_t size) {
    struct text_block *block = table->block;
    if (!block || block->size - block->used < size) {
        size_t room = size > TEXT_BLOCK_BYTES ? size : TEXT_BLOCK_BYTES;
        block = malloc(sizeof *block + room);
        if (!block)
            return NULL;
        *block = (struct text_block){.previous = table->block, .size = room};
        table->block = block;
    }
    block->used += size;
    return memcpy(block->text + block->used - size, string, size);
}

static uint32_t find_hashed(const struct string_table *table, const char *string, uint32_t hash) {
    if (!*string)
        return 0;
    struct hash_search search = {.hash = hash};
    while (hash_index_next(&table->index, &search))
        if (strcmp(string_table_get(table, search.item), string) == 0)
            return search.item;
    return STRING_NONE;
}

uint32_t string_table_find(const struct string_table *table, const char *string) {
    return find_hashed(table, string, hash_bytes(string, strlen(string)));
}

uint32_t string_table_add(struct string_table *table, const char *string) {
    size_t length = strlen(string);
    uint32_t hash = hash_bytes(string, length), known = find_hashed(table, string, hash);
    if (known != STRING_NONE)
        return known;

    const char *copy = store_text(table, string, length + 1);
    const char **entry = copy ? ARRAY_EXTEND(table->list, 1) : NULL;
    if (entry)
        *entry = copy;
    if (entry && hash_index_add(&table->index, hash, table->list.count))
        return table->list.count;
    table->out_of_memory = true;
    return 0;
}

void string_table_end(struct string_table *table) {
    while (table->block) {
        struct text_block *block = table->block;
        table->block = block->previous;
        free(block);
    }
    free(table->list.items);
    free(table->index.slots);
    *table = (struct string_table){0};
}
