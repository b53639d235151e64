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
