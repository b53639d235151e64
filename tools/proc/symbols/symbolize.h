// Adds names, files, lines and inlined frames to profiles, from the files that they ran.
// A file is used only if it has the mapping's build id. For a mapping without one, the file has to
// fit the recorded addresses, and the profile gets a warning that this is all that was checked.
//
// Progress goes to stderr when that is a terminal.
#pragma once

#include "dump/profile/profile.h"
#include "tools/analysis/stats/caveats.h"
#include "tools/base/text_list.h"

// Zeroed, it names the mappings that say they have no names, from the symbol tables on this
// machine, and adds the names in .gnu_debugdata to the others. That is quick, and prints nothing.
struct symbolize_options {
    bool wants_lines;     // reads DWARF too, and asks debuginfod if DEBUGINFOD_URLS is set
    text_list debug_dirs; // searched before /usr/lib/debug
    const char *root;     // where a running process's files are, for .gnu_debugdata; or NULL
    bool explains;        // says on stderr what was found for each module
};

// Keeps each module open, and what it has found for each address, so a series of profiles costs
// little more than one. One thread may use it at a time. The options must outlast it.
struct symbolizer *symbolizer_new(const struct symbolize_options *options);
void symbolizer_free(struct symbolizer *symbolizer); // accepts NULL
// What a location already has is kept, so this may be called on any profile, and more than once.
void symbolizer_apply(struct symbolizer *symbolizer, struct profile *profile);

// All three, for one profile.
void symbolize(struct profile *profile, const struct symbolize_options *options);

// Says on stderr how to get names, if much of the profile has none.
void symbolize_hint(const struct profile *profile);
// The same sentences, as warnings.
void symbolize_add_hints(const struct profile *profile, struct caveats *caveats);
