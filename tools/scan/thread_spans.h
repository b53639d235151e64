// Finds each thread's stack and thread-locals, also of threads that have ended: glibc keeps their
// stacks for reuse, with all the pointers that were on them.
#pragma once

#include "tools/scan/root_spans.h"

// What is not found stays a plain mapping, which still keeps what it points to from being lost.
void add_thread_spans(root_spans *spans, struct target *target, const struct address_space *space,
                      const struct heap_map *map, const struct modules *modules);
