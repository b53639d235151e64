// Finds a process's allocators, and what a loan needs of its glibc, in the symbol tables of the
// files that it runs. dlsym would not do: it misses an allocator that is linked in, and in a
// program at a fixed address it can give a stub.
#pragma once

#include "dump/base/allocator_entries.h"
#include "tools/attach/attachee.h"
#include "tools/attach/moved_code.h"

struct found_entry {
    const char *name;
    enum entry_shape shape;
    struct function_code code;
    const struct code_file *file;
    bool calls_no_other; // it is a malloc that is known never to pass a call on to another entry
};

enum glibc_symbol {
    GLIBC_DLOPEN,
    GLIBC_DLSYM,
    GLIBC_DLERROR,
    GLIBC_TRYLOCK,
    GLIBC_UNLOCK,
    GLIBC_ERRNO_LOCATION,
    GLIBC_ERRNO,          // these two are thread-local
    GLIBC_DLERROR_RESULT, //
    GLIBC_LOADER_STATE,
    GLIBC_SYMBOL_COUNT,
};

struct survey {
    code_file_list files;
    struct code_map map;
    ARRAY(struct found_entry) entries; // the frees first, then what resizes, then the rest
    const struct code_mapping *libc, *loader, *program;
    ARRAY(const struct code_file *) with_malloc; // those that dlopen may call for memory
    struct address_range glibc[GLIBC_SYMBOL_COUNT];
};

// Fails unless every entry can be patched: one that was left out would give false leaks.
bool survey_process(struct survey *survey, const struct attachee *attachee,
                    struct failure *failure);
