// Puts a jump at the start of each of the allocators' functions, and takes it away again. All
// threads stand still meanwhile. Patching the functions themselves, and not the references to them,
// catches saved pointers, libraries that are loaded later, and calls within one file.
//
// Frees are patched first and restored last. So wherever this is cut short, no sample outlives its
// object.
#pragma once

#include "tools/attach/entries.h"

// Whether each function starts as its file says, or with a jump of ours.
bool entries_are_intact(const struct attachee *attachee, const struct survey *survey,
                        struct failure *failure);

// For an attachee whose sampler has been started. `pause_ns` is how long its threads stood still.
bool patch_entries(struct attachee *attachee, const struct survey *survey, uint64_t *pause_ns,
                   struct failure *failure);

bool has_patched_entries(const struct attachee *attachee);
bool restore_entries(struct attachee *attachee, uint64_t *pause_ns, struct failure *failure);
