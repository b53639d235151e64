// Names a snapshot's frames from the symbol tables of its modules' files.
// A file is used only if it is the build that was loaded. This allocates and reads files.
#pragma once

#include "dump/ledger/snapshot.h"

struct symbol_search {
    // The process's folder in /proc, or NULL. Files are then sought under its own root, and a
    // program that has been replaced or deleted is still found.
    const char *process;
};

// Sets functions[frame] to a function of `profile`, or to PROFILE_NONE where no symbol holds the
// frame's address.
void symbols_name_frames(const struct snapshot *snapshot, const struct symbol_search *search,
                         struct profile *profile, uint32_t *functions);
