// Reads the text heap profiles of jemalloc and gperftools, and un-samples them as jeprof and
// google-pprof do. These hold addresses, and names only if a table of them comes first.
// Nothing here prints or opens a file.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// Whether a file that starts with these bytes is one.
bool is_text_heap(const void *start, size_t size);

// Returns NULL on failure. The message names a line, and no file.
struct profile *text_heap_read(const void *bytes, size_t size, struct failure *failure);
