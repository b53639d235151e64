// Notices a CPython interpreter among the modules that stacks pass through, whether it is the
// program, a library that the program links, or one that was opened later. Only the first is
// followed, until it is unloaded. Nothing here allocates; it may change errno.
#pragma once

#include "cpython/layout.h"
#include "sampler/os/find_object.h"

struct python_interpreter {
    struct python_layout layout;
    void *(*thread_state)(void); // PyGILState_GetThisThreadState, which needs no GIL
    const struct link_map *module;
    uintptr_t start, limit; // of its module
    bool calls_our_hooks;   // so we learn of all that it unmaps; read it with SHARED
};

// NULL unless there is one whose layout is known. Read it with SHARED.
__attribute__((visibility("hidden"))) extern const struct python_interpreter *python_interpreter;

// Nothing is noticed until this is called, at start-up.
void python_enable(void);
bool python_is_enabled(void);

// Call it with the caller of each mmap.
void python_note_mmap(uintptr_t caller);

// These two need the rule cache's lock.
void python_consider_locked(const struct dl_find_object *object);
void python_forget_locked(const void *link_map);
