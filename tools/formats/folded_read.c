#include "tools/formats/folded_read.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/input_limits.h"
#include "tools/base/memory.h"
#include "tools/formats/text_scan.h"

#include <stdlib.h>
#include <string.h>

// Prose seldom has so many lines in a row that end in a number.
enum { LINES_TO_RECOGNISE = 8 };

struct count {
    uint64_t rounded;
    bool has_fraction;
};

struct reader {
    struct profile *profile; // its locations are numbered as its functions are
    ARRAY(uint32_t) stack;
    bool has_rounded;
};

static bool is_all_digits(struct text text) {
    while (text.at < text.end && *text.at >= '0' && *text.at <= '9')
        text.at++;
    return text.at == text.end;
}

// Takes a whole or decimal number off the end of a line that has something before it.
static bool take_final_count(struct text *line, struct count *count) {
    const char *start = line->end;
    while (start > line->at && start[-1] != ' ' && start[-1] != '\t')
        start--;
    struct text number = {start, line->end};
    if (start == line->at || !take_decimal(&number, &count->rounded))
        return false;
    count->has_fraction = take_literal(&number, ".");
    if (count->has_fraction ? !is_all_digits(number) : number.at != number.end)
        return false;
    count->rounded += number.at < number.end && *number.at >= '5' && count->rounded < UINT64_MAX;
    for (line->end = start; line->end[-1] == ' ' || line->end[-1] == '\t';)
        line->end--;
    return true;
}

static bool has_control_characters(struct text line) {
    for (const char *at = line.at; at < line.end; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return true;
    return false;
}

// Whether each of the first lines ends in at least so many numbers.
static bool first_lines_end_in_counts(const void *bytes, size_t size, int wanted) {
    struct text_lines lines = text_lines_of(bytes, size);
    int seen = 0;
    for (struct text line; seen < LINES_TO_RECOGNISE && next_line(&lines, &line); seen++) {
        struct count count;
        if (has_control_characters(line))
            return false;
        for (int taken = 0; taken < wanted; taken++)
            if (!take_final_count(&line, &count))
                return false;
    }
    return seen > 0;
}

bool is_folded(const void *bytes, size_t size) {
    return first_lines_end_in_counts(bytes, size, 1);
}

static uint32_t location_named(struct profile *profile, struct text name) {
    struct profile_line line = {.function = add_function_named(profile, name)};
    if (line.function == profile->locations.count)
        profile_add_location(profile, (struct profile_location){
                                          .mapping = PROFILE_NONE,
                                          .lines = profile_add_lines(profile, &line, 1),
                                      });
    return line.function;
}

// The leaf is last in the line, and first in a profile.
static const char *read_stack(struct reader *reader, struct text names) {
    struct profile *profile = reader->profile;
    reader->stack.count = 0;
    while (names.at < names.end) {
        const char *semicolon = memrchr(names.at, ';', text_length(names));
        struct text name = {semicolon ? semicolon + 1 : names.at, names.end};
        names.end = semicolon ? semicolon : names.at;
        if (text_length(name) == 0)
            continue;
        if (reader->stack.count == INPUT_MAX_DEPTH)
            return "a stack is deeper than the limit";
        *APPEND(reader->stack) = location_named(profile, name);
    }
    if (profile->functions.count > INPUT_MAX_FUNCTIONS)
        return "there are more functions than the limit";
    if (profile->frames.count + reader->stack.count > INPUT_MAX_FRAMES)
        return "there are more frames than the limit";
    return NULL;
}

static const char *read_line(struct reader *reader, struct text line) {
    struct profile *profile = reader->profile;
    struct count count;
    if (has_control_characters(line) || !take_final_count(&line, &count))
        return "expected a folded stack and its count, as in 'main;load 4096'";
    if (count.rounded > INPUT_MAX_TOTAL)
        return "the count is too large to add up";
    const char *cause = read_stack(reader, line);
    if (cause)
        return cause;
    reader->has_rounded |= count.has_fraction;
    struct profile_sample sample = {
        .frames = profile_add_frames(profile, reader->stack.items, reader->stack.count)};
    profile_add_sample(profile, sample, &(struct profile_value){.amount = (int64_t)count.rounded});
    return NULL;
}

static const char *read_lines(struct reader *reader, struct text_lines *lines) {
    struct text line;
    // A stack takes much more room in memory than in the file, so they are counted first.
    struct text_lines ahead = *lines;
    for (size_t count = 0; next_line(&ahead, &line);) {
        if (++count > INPUT_MAX_SAMPLES) {
            *lines = ahead;
            return "there are more stacks than the limit";
        }
    }
    profile_add_type(reader->profile, "value", "count");
    reader->profile->lacks_variances = true;
    const char *cause = NULL;
    while (!cause && next_line(lines, &line))
        cause = read_line(reader, line);
    if (reader->has_rounded)
        profile_add_fact_once(reader->profile, FACT_WARNING,
                              "the file's values were rounded to whole numbers");
    return cause;
}

struct profile *folded_read(const void *bytes, size_t size, struct failure *failure) {
    if (first_lines_end_in_counts(bytes, size, 2)) {
        fail(failure, "these folded stacks have two counts, before and after; give 'heaptally "
                      "diff' the two files that they were made from");
        return NULL;
    }
    struct reader reader = {.profile = profile_new()};
    struct text_lines lines = text_lines_of(bytes, size);
    const char *cause = read_lines(&reader, &lines);
    free(reader.stack.items);
    if (!cause)
        return reader.profile;
    fail(failure, "line %zu: %s", lines.number, cause);
    profile_free(reader.profile);
    return NULL;
}
