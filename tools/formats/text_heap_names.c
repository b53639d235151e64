//   --- symbol
//   binary=PATH
//   0xADDRESS NAME--INLINED--INNERMOST
//   ---
//   --- heap
#include "tools/formats/text_heap_names.h"

#include "tools/base/input_limits.h"

#include <string.h>

struct text_lines text_heap_take_names(struct text_lines *file) {
    struct text_lines ahead = *file;
    struct text line;
    if (!next_line(&ahead, &line) || !take_literal(&line, "---") || !take_literal(&line, "symbol"))
        return (struct text_lines){0};
    struct text_lines table = ahead;
    do
        table.rest.end = ahead.rest.at;
    while (next_line(&ahead, &line) && !take_literal(&line, "---"));
    *file = ahead;
    if (next_line(&ahead, &line) && take_literal(&line, "---"))
        *file = ahead;
    return table;
}

// Takes the innermost of the names that "--" joins. Those signs also end "operator--".
static struct text take_last_name(struct text *names) {
    static const char OPERATOR[] = "operator";
    const size_t operator_length = strlen(OPERATOR);
    struct text name = *names;
    names->end = names->at;
    for (size_t end = text_length(name); end >= 2; end--) {
        const char *signs = name.at + end - 2;
        bool is_operator = end - 2 >= operator_length &&
                           memcmp(signs - operator_length, OPERATOR, operator_length) == 0;
        if (signs[0] == '-' && signs[1] == '-' && !is_operator) {
            names->end = signs;
            name.at = signs + 2;
            break;
        }
    }
    return name;
}

// The writers put "??", or the address again, where they found no name.
static bool is_placeholder(struct text name) {
    return text_length(name) == 0 || take_literal(&name, "??") || take_literal(&name, "0x");
}

static struct profile_span add_lines(struct profile *profile, struct text names) {
    struct profile_span lines = {(uint32_t)profile->lines.count, 0};
    while (names.at < names.end && lines.count <= INPUT_MAX_DEPTH) {
        struct text name = take_last_name(&names);
        if (is_placeholder(name))
            continue;
        struct profile_line line = {.function = add_function_named(profile, name)};
        lines.count += profile_add_lines(profile, &line, 1).count;
    }
    return lines;
}

static struct profile_location *
find_location(const struct profile *profile, const struct key_table *by_address, uint64_t address) {
    uint32_t number = key_table_find(by_address, &address, sizeof address);
    return number == KEY_NONE ? NULL : &profile->locations.items[number];
}

static const char *read_table(struct profile *profile, const struct key_table *by_address,
                              struct text_lines table) {
    for (struct text line; next_line(&table, &line);) {
        uint64_t address;
        if (!take_literal(&line, "0x") || !take_hex(&line, &address))
            continue;
        skip_blanks(&line);
        // The table has each return address less one, as our locations do, except for a stack's
        // first, which it has as it was.
        struct profile_location *location = find_location(profile, by_address, address);
        if (!location && (location = find_location(profile, by_address, address - 1)) &&
            location->lines.count)
            continue;
        if (location)
            location->lines = add_lines(profile, line);
        if (profile->functions.count > INPUT_MAX_FUNCTIONS ||
            profile->lines.count > INPUT_MAX_LINES)
            return "there are more names than the limit";
    }
    return NULL;
}

// Inlined functions make a stack deeper than its addresses did.
static const char *check_depths(const struct profile *profile) {
    size_t total = 0;
    ARRAY_EACH (sample, profile->samples) {
        size_t depth = 0;
        for (uint32_t i = 0; i < sample->frames.count; i++)
            depth += profile->locations.items[profile->frames.items[sample->frames.first + i]]
                         .lines.count;
        total += depth;
        if (depth > INPUT_MAX_DEPTH || total > INPUT_MAX_FRAMES)
            return "with their inlined functions, the stacks have more frames than the limit";
    }
    return NULL;
}

const char *text_heap_apply_names(struct profile *profile, const struct key_table *by_address,
                                  struct text_lines table) {
    const char *cause = read_table(profile, by_address, table);
    return cause ? cause : check_depths(profile);
}
