// The locations that still need a name, sorted so that a table of names can be streamed past them.
// The memory needed then goes with the profile, and not with the size of the program.
#pragma once

#include "dump/symbols/symbols.h"

struct place {
    uint64_t address; // a file's own, without the load bias
    uint32_t mapping, location;
};

struct places {
    struct place *items; // by mapping, then by address; the caller frees them
    size_t count;
};

// With `files`, which has an entry for each mapping, those that lie in a mapping.
// With NULL, those that lie in none.
struct places places_unnamed(struct profile *profile, const struct loaded_file *files);

// Among places of one mapping, the index of the first at or above `address`.
size_t places_first_from(struct places places, uint64_t address);

void place_set_name(struct profile *profile, const struct place *place, const char *name);
