// Where a search of the heap starts: the modules that are imported, and what the threads are
// running.
#pragma once

#include "cpython/heap/types.h"

// In the order in which they get to claim what they lead to.
enum rank {
    RANK_OWN_MODULE,
    RANK_SCRIPT, // it takes names from the program's other modules, and they seldom from it
    RANK_LIBRARY_MODULE,
    RANK_OWN_FRAME,
    // It leads to all that any thread was started with, which has better names elsewhere.
    RANK_THREADING,
    RANK_LIBRARY_FRAME,
    RANK_THREAD_STATE,
    RANK_COUNT,
};

struct start {
    enum rank rank;
    uint64_t address; // of a module, a frame, or an object that a thread's state points to
};

typedef ARRAY(struct start) start_list;

// A module comes before those that imported it, and a frame before those that it called. The list
// is empty if there is no sys.modules. The caller frees the items.
start_list find_starts(struct heap *heap);

// A module's name as a user knows it: a script goes by its file's.
struct text module_name(struct heap *heap, uint64_t globals);
