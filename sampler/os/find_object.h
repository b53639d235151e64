// Finds the loaded module that holds an address. Nothing here allocates, locks or waits; all of it
// may change errno.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef DLFO_EH_SEGMENT_TYPE // the headers of glibc 2.34; a later glibc may be the one that runs
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long reserved[7];
};
#endif

// glibc's _dl_find_object, or find_object_in_list where there is none, as in glibc 2.34. The linker
// sends the calls of the library's own copy of libgcc here too.
int wrap_dl_find_object(void *address,
                        struct dl_find_object *object) __asm__("__wrap__dl_find_object");

static inline bool find_object(uintptr_t address, struct dl_find_object *object) {
    return wrap_dl_find_object((void *)address, object) == 0;
}

// Follows the loader's list, which other threads may be changing. It takes time in proportion to
// the number of modules, and does not see those that dlmopen has put in another namespace.
bool find_object_in_list(uintptr_t address, struct dl_find_object *object);

struct segments {
    const ElfW(Phdr) * items;
    size_t count;
};

// None if the module's headers are not mapped.
struct segments segments_of(const struct dl_find_object *object);
