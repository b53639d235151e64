#include "tools/formats/text_heap_maps.h"

#include "tools/base/input_limits.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_VARIABLE = 256 }; // or short lines could stand for gigabytes of paths

// The older form may define a variable, as in "build=/opt/app", and start paths with "$build".
struct variable {
    struct text name, value;
};

bool is_map_heading(struct text line) {
    return take_literal(&line, "MAPPED_LIBRARIES:") || take_literal(&line, "--- Memory map:");
}

static profile_text intern_path(struct profile *profile, struct text path,
                                const struct variable *variable) {
    struct text prefix = {"", NULL};
    size_t name_length = text_length(variable->name), prefix_length = 0;
    skip_blanks(&path);
    if (name_length && text_length(path) > name_length && path.at[0] == '$' &&
        memcmp(path.at + 1, variable->name.at, name_length) == 0) {
        path.at += 1 + name_length;
        prefix = variable->value;
        prefix_length = text_length(prefix);
    }
    char whole[PATH_MAX];
    if (prefix_length + text_length(path) >= sizeof whole)
        return 0;
    snprintf(whole, sizeof whole, "%.*s%.*s", (int)prefix_length, prefix.at, (int)text_length(path),
             path.at);
    return profile_intern(profile, whole);
}

// What follows "start-limit:" is "path (@offset) build-id", of which only the path is required.
static bool read_older_form(struct profile *profile, struct text line,
                            const struct variable *variable, struct profile_mapping *mapping) {
    struct text path, id;
    if (!take_word(&line, &path))
        return false;
    mapping->file = intern_path(profile, path, variable);
    if (take_literal(&line, "(@") &&
        !(take_hex(&line, &mapping->file_offset) && take_literal(&line, ")")))
        return false;
    if (take_word(&line, &id))
        mapping->build_id = intern_path(profile, id, variable);
    return true;
}

// What follows "start-limit" in /proc/PID/maps. A path keeps its " (deleted)", because whatever
// has the name now is another file.
static bool read_proc_form(struct profile *profile, struct text line,
                           const struct variable *variable, struct profile_mapping *mapping) {
    struct text permissions, device, inode;
    if (!take_word(&line, &permissions) || !memchr(permissions.at, 'x', text_length(permissions)) ||
        !take_hex(&line, &mapping->file_offset) || !take_word(&line, &device) ||
        !take_word(&line, &inode))
        return false;
    mapping->file = intern_path(profile, line, variable);
    return true;
}

// The kernel lists a segment in pieces once parts of it have had different protections or advice.
static bool continues(const struct profile_mapping *before, const struct profile_mapping *next) {
    return before->file == next->file && before->limit == next->start &&
           before->file_offset + (before->limit - before->start) == next->file_offset;
}

static void read_line(struct profile *profile, struct text line, struct variable *variable) {
    struct profile_mapping mapping = {0};
    struct text rest = line;
    if (!take_hex(&rest, &mapping.start) || !take_literal(&rest, "-") ||
        !take_hex(&rest, &mapping.limit)) {
        const char *equals = memchr(line.at, '=', text_length(line));
        if (equals && line.end - equals <= LONGEST_VARIABLE)
            *variable = (struct variable){{line.at, equals}, {equals + 1, line.end}};
        return;
    }
    bool is_code = take_literal(&rest, ":") ? read_older_form(profile, rest, variable, &mapping)
                                            : read_proc_form(profile, rest, variable, &mapping);
    if (!is_code || mapping.limit <= mapping.start)
        return;
    size_t count = profile->mappings.count;
    if (count && continues(&profile->mappings.items[count - 1], &mapping))
        profile->mappings.items[count - 1].limit = mapping.limit;
    else
        profile_add_mapping(profile, mapping);
}

static int by_start(const void *a, const void *b) {
    uint64_t of_a = ((const struct profile_mapping *)a)->start;
    uint64_t of_b = ((const struct profile_mapping *)b)->start;
    return (of_a > of_b) - (of_a < of_b);
}

static int address_against_mapping(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct profile_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->limit;
}

static uint32_t find_program(const struct profile *profile) {
    for (uint32_t i = 0; i < profile->mappings.count; i++) {
        const char *name = basename(profile_string(profile, profile->mappings.items[i].file));
        if (name[0] && name[0] != '[' && !strstr(name, ".so"))
            return i;
    }
    return 0;
}

bool text_heap_read_maps(struct profile *profile, struct text map) {
    struct variable variable = {0};
    for (struct text line; take_line(&map, &line);) {
        read_line(profile, line, &variable);
        if (profile->mappings.count > INPUT_MAX_MAPPINGS)
            return false;
    }
    struct profile_mapping *mappings = profile->mappings.items;
    size_t count = profile->mappings.count;
    if (count == 0)
        return true;
    qsort(mappings, count, sizeof *mappings, by_start);

    uint32_t program = find_program(profile);
    ARRAY_EACH (location, profile->locations) {
        const struct profile_mapping *found =
            bsearch(&location->address, mappings, count, sizeof *mappings, address_against_mapping);
        uint32_t index = found ? (uint32_t)(found - mappings) : PROFILE_NONE;
        location->mapping = index == program ? 0 : index == 0 ? program : index;
    }
    struct profile_mapping lowest = mappings[0]; // the program goes first
    mappings[0] = mappings[program];
    mappings[program] = lowest;
    return true;
}

uint32_t location_of_address(struct profile *profile, struct key_table *index, uint64_t address) {
    uint32_t number = key_table_add(index, &address, sizeof address);
    if (number == profile->locations.count)
        profile_add_location(
            profile, (struct profile_location){.address = address, .mapping = PROFILE_NONE});
    return number;
}
