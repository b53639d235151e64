// Stands in front of functions that the library does not export: after an attach all of them, and
// otherwise an allocator's own, such as sdallocx. Exporting those would tell a program that probes
// for them that it has an allocator which it has not.
#pragma once

#include "dump/base/attachment.h"
#include "sampler/os/pages.h"

#include <link.h>

#pragma GCC visibility push(hidden)
extern union attachment_pages {
    struct attachment attachment;
    _Alignas(SMALLEST_PAGE) char pages[2 * SMALLEST_PAGE]; // that nothing else shares
} kept;

extern const char slot_thunks[];

void *call_slot(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                unsigned number);
#pragma GCC visibility pop

// Has every module, loaded now or later, call the allocator's own functions through slots. It is
// for start-up, neither allocates nor locks, and may change errno.
void slots_take_over(const struct link_map *allocator);
