#include "dump/symbols/sorted_places.h"

#include "dump/base/bisect.h"

#include <stdlib.h>

static int compare_places(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    if (a->mapping != b->mapping)
        return a->mapping < b->mapping ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

struct places places_unnamed(struct profile *profile, const struct loaded_file *files) {
    ARRAY(struct place) places = {0};
    for (uint32_t i = 0; i < profile->locations.count && !profile->out_of_memory; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        if (location->lines.count || !location->address ||
            (location->mapping != PROFILE_NONE) != (files != NULL))
            continue;
        struct place *place = ARRAY_EXTEND(places, 1);
        uint64_t load_bias = files ? files[location->mapping].load_bias : 0;
        if (place)
            *place = (struct place){location->address - load_bias, location->mapping, i};
        profile->out_of_memory |= !place;
    }
    if (places.count)
        qsort(places.items, places.count, sizeof *places.items, compare_places);
    return (struct places){places.items, places.count};
}

size_t places_first_from(struct places places, uint64_t address) {
    return COUNT_WHILE(i, places.count, places.items[i].address < address);
}

void place_set_name(struct profile *profile, const struct place *place, const char *name) {
    // pprof demangles a name only if the two are the same.
    profile_text text = profile_intern(profile, name);
    struct profile_function function = {.name = text, .system_name = text};
    struct profile_line line = {.function = profile_add_function(profile, function)};
    struct profile_span lines = profile_add_lines(profile, &line, 1);
    if (!profile->out_of_memory)
        profile->locations.items[place->location].lines = lines;
}
