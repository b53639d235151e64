#include "tools/agent/serve/row_sizes.h"

#include "tools/base/memory.h"

#include <string.h>

// The most that each takes, with its tags and lengths. An id is below 2^21, so it takes three
// bytes.
enum {
    ROW_BYTES = 36, // with four values, however they grow
    FRAME_BYTES = 3,
    LABEL_BYTES = 10,
    LOCATION_BYTES = 22,
    LINE_BYTES = 14,
    FUNCTION_BYTES = 24,
    STRING_BYTES = 4,
    MADE_UP_NAME_BYTES = 100, // a line, a function and module+0xoffset, for a frame with no name
};

static bool is_new(counted_items *counted, uint32_t item) {
    if (item >= counted->count)
        ARRAY_EXTEND(*counted, item + 1 - counted->count);
    bool was_counted = counted->items[item];
    counted->items[item] = true;
    return !was_counted;
}

static void add_string(struct row_sizes *sizes, const struct profile *profile, profile_text text) {
    if (is_new(&sizes->strings, text))
        sizes->bytes += STRING_BYTES + strlen(profile_string(profile, text));
}

static void add_location(struct row_sizes *sizes, const struct profile *profile, uint32_t number) {
    struct profile_span lines = profile->locations.items[number].lines;
    sizes->bytes += LOCATION_BYTES + (lines.count ? lines.count * LINE_BYTES : MADE_UP_NAME_BYTES);
    for (uint32_t line = lines.first; line < lines.first + lines.count; line++) {
        uint32_t function = profile->lines.items[line].function;
        if (!is_new(&sizes->functions, function))
            continue;
        sizes->bytes += FUNCTION_BYTES;
        add_string(sizes, profile, profile->functions.items[function].name);
        add_string(sizes, profile, profile->functions.items[function].system_name);
        add_string(sizes, profile, profile->functions.items[function].file);
    }
}

void row_sizes_add(struct row_sizes *sizes, const struct profile *profile, uint32_t sample) {
    struct profile_span frames = profile->samples.items[sample].frames,
                        labels = profile->samples.items[sample].labels;
    sizes->bytes += ROW_BYTES + frames.count * FRAME_BYTES + labels.count * LABEL_BYTES;
    for (uint32_t frame = frames.first; frame < frames.first + frames.count; frame++)
        if (is_new(&sizes->locations, profile->frames.items[frame]))
            add_location(sizes, profile, profile->frames.items[frame]);
    for (uint32_t label = labels.first; label < labels.first + labels.count; label++) {
        add_string(sizes, profile, profile->labels.items[label].key);
        add_string(sizes, profile, profile->labels.items[label].text);
    }
}

void row_sizes_end(struct row_sizes *sizes) {
    free(sizes->locations.items);
    free(sizes->functions.items);
    free(sizes->strings.items);
}
