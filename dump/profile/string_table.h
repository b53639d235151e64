// Numbers strings: equal strings get equal numbers, counted up from 0, which is always "".
//
// A zeroed table is empty, and string_table_end frees one. Only string_table_add allocates, and
// nothing here locks or prints.
#pragma once

#include "dump/profile/array.h"
#include "dump/profile/hash_index.h"

#define STRING_NONE UINT32_MAX

struct string_table {
    ARRAY(const char *) list; // from number 1 on
    struct text_block *block; // the newest of the blocks that hold the text
    struct hash_index index;
    bool out_of_memory; // set by a string_table_add that failed, so a builder checks once
};

// Copies a string in, unless it is there already. Returns 0 when memory runs out.
uint32_t string_table_add(struct string_table *table, const char *string);
// STRING_NONE if the table has no such string.
uint32_t string_table_find(const struct string_table *table, const char *string);
void string_table_end(struct string_table *table);

// The pointer lasts as long as the table.
static inline const char *string_table_get(const struct string_table *table, uint32_t number) {
    return number ? table->list.items[number - 1] : "";
}

// One more than the highest number.
static inline size_t string_table_count(const struct string_table *table) {
    return table->list.count + 1;
}
