// The command's allocator. When memory runs out, it ends the command with one message and status 2.
//
// The linker sends the calls of malloc, calloc, realloc, reallocarray, strdup, strndup, asprintf,
// vasprintf and open_memstream to memory.c, also those in dump/. So in tools/ none of them fails,
// nor does ARRAY_EXTEND or anything that builds a profile, and no caller checks.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "dump/profile/array.h"

// Adds a zeroed item to an ARRAY, and returns its address.
#define APPEND(array) ARRAY_EXTEND(array, 1)

// Sorts an ARRAY, which may be empty.
// NOLINTBEGIN(bugprone-sizeof-expression): the items may be pointers
#define SORT(array, compare) \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, compare) : (void)0)
// NOLINTEND(bugprone-sizeof-expression)

// As asprintf. The caller frees the text.
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);

// For a size that a file states, which may be damaged: NULL if there is not so much memory.
void *try_malloc(size_t size);

// For what another library has allocated: returns it, or ends the command if it is NULL.
__attribute__((returns_nonnull)) void *allocated(void *block);

// Closes what open_memstream gave, which can run out of memory as it is written.
void close_memory_stream(FILE *stream);
