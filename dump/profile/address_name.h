// The name of code that no symbol holds. It is the same in every run of one build.
#pragma once

#include "dump/profile/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ADDRESS_NAME_BYTES 288

// "module+0xoffset", with the offset in the module's file, or the bare address outside any module.
static inline const char *address_name(const struct profile *profile,
                                       const struct profile_location *location,
                                       char name[ADDRESS_NAME_BYTES]) {
    const struct profile_mapping *mapping =
        location->mapping == PROFILE_NONE ? NULL : &profile->mappings.items[location->mapping];
    if (!mapping || !mapping->file) {
        snprintf(name, ADDRESS_NAME_BYTES, "0x%" PRIx64, location->address);
        return name;
    }
    const char *path = profile_string(profile, mapping->file), *slash = strrchr(path, '/');
    snprintf(name, ADDRESS_NAME_BYTES, "%.255s+0x%" PRIx64, slash ? slash + 1 : path,
             location->address - mapping->start + mapping->file_offset);
    return name;
}

// A recording of time gives code with no symbol the address_name of its function's start, so that
// the function is one row. That is no name: a real one may replace it.
static inline bool location_is_named(const struct profile *profile,
                                     const struct profile_location *location) {
    if (location->lines.count != 1 || location->mapping == PROFILE_NONE)
        return location->lines.count > 0;
    const struct profile_line *line = &profile->lines.items[location->lines.first];
    return !strstr(profile_string(profile, profile->functions.items[line->function].name), "+0x");
}
