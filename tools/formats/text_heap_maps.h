// The memory map at the end of a text heap profile, or of a CPU profile from gperftools.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/key_table.h"
#include "tools/formats/text_scan.h"

// Finds or adds a location with no mapping yet. `index` starts zeroed, and the caller ends it.
uint32_t location_of_address(struct profile *profile, struct key_table *index, uint64_t address);

// Whether this line is the heading that the map follows.
bool is_map_heading(struct text line);

// Adds the map's executable ranges to a profile that has no mappings, and gives each location the
// one that holds it. A line that is not understood is passed over, as jeprof and pprof do.
// False if there are more than INPUT_MAX_MAPPINGS.
bool text_heap_read_maps(struct profile *profile, struct text map);
