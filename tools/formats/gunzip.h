// Unpacks gzip within the limits of tools/base/input_limits.h. Nothing here prints or exits.
#pragma once

#include "tools/base/failure.h"

#include <stddef.h>

#define GZIP_WINDOW_BITS (15 + 16) // has inflateInit2 expect a gzip header

bool is_gzip(const void *start, size_t size);

// Returns the contents, which the caller frees, or NULL.
void *gunzip(const void *packed, size_t packed_size, size_t *size, struct failure *failure);
