// The memory outside the heap in which the program can keep pointers, and what each part of it is.
#pragma once

#include "dump/profile/holder_labels.h"
#include "tools/scan/heap_map.h"
#include "tools/scan/modules.h"

enum root_kind {
    ROOT_NONE, // the heap, jemalloc's metadata and the ledger, which point to everything
    ROOT_GLOBAL,
    ROOT_THREAD_LOCAL,
    ROOT_STACK,
    ROOT_DEAD_STACK, // below a stack pointer, or of a thread that has ended
    ROOT_MAPPING,
    ROOT_CODE, // generated code, which has pointers at any offset
    ROOT_REGISTERS,
    ROOT_KERNEL, // values that the program has left with the kernel
};

struct root_span {
    uint64_t start, limit;
    enum root_kind kind;
    pid_t thread_id;         // 0 for a thread that has ended
    uint64_t program_locals; // of a thread-local span: where the program's own begin
    const char *name;        // a thread's, a file's or the kernel's, or NULL; it is not owned
    const uint64_t *words;   // for registers and the kernel's, which have no address; else NULL
};

typedef ARRAY(struct root_span) root_spans;

// `ours` is more of the profiler's memory to leave out. The caller frees the items.
root_spans find_root_spans(struct target *target, const struct address_space *space,
                           const struct heap_map *map, const struct modules *modules,
                           struct span ours);

#define ANONYMOUS_MAPPING HOLDER_ANONYMOUS

// What a report calls the word at an address of the span. The caller frees the text.
char *name_root(const struct root_span *span, uint64_t address, const struct address_space *space,
                struct modules *modules);

// Finds each thread's stack and thread-locals, also of threads that have ended: glibc keeps their
// stacks for reuse, with all the pointers that were on them. What is not found stays a plain
// mapping, which still keeps what it points to from being lost.
void add_thread_spans(root_spans *spans, struct target *target, const struct address_space *space,
                      const struct heap_map *map, const struct modules *modules);
