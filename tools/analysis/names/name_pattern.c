#include "tools/analysis/names/name_pattern.h"

#include "dump/profile/heap_profile.h"

#include <stdlib.h>
#include <string.h>

// A regular expression without any of these matches at least its own text.
#define SPECIAL_CHARACTERS "+*?()[]{}|^$\\"

struct name_pattern {
    struct pattern *expression; // NULL if the text is only a name
    bool has_matched;
    char text[];
};

static size_t count_of_character(const char *text, char wanted) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

// Tells `operator new[]` from a slip such as `parse(` or `*alloc`.
static bool could_be_name(const char *text) {
    return !strchr("*+?", *text) && !strchr(text, '\\') &&
           count_of_character(text, '(') == count_of_character(text, ')') &&
           count_of_character(text, '[') == count_of_character(text, ']');
}

static bool has_part(const char *text, const char *name) {
    size_t length = strlen(name);
    for (const char *part = text; length; part++) {
        if (strncmp(part, name, length) == 0 && (part[length] == '\0' || part[length] == '|'))
            return true;
        if (!(part = strchr(part, '|')))
            break;
    }
    return false;
}

// As sets of characters these would match nearly every name, in a profile that lacks them.
static bool is_marker_frame(const char *text) {
    return strcmp(text, FRAME_CUT) == 0 || strcmp(text, FRAME_OVERFLOW) == 0;
}

// Compiles those of the text's parts between `|` that are regular expressions by themselves.
// Returns NULL if there are none.
static struct pattern *compile_parts(const char *text, enum match_extent extent) {
    struct failure ignored;
    char *copy = strdup(text), *joined = calloc(strlen(text) + 2, 1), *end = joined;
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "|");
        struct pattern *alone = pattern_new(part, extent, &ignored);
        if (alone && *part && !is_marker_frame(part))
            end = stpcpy(stpcpy(end, "|"), part);
        pattern_free(alone);
    }
    struct pattern *expression = end != joined ? pattern_new(joined + 1, extent, &ignored) : NULL;
    free(copy);
    free(joined);
    return expression;
}

struct name_pattern *name_pattern_new(const char *text, enum match_extent extent,
                                      struct failure *failure) {
    struct pattern *expression = pattern_new(text, extent, failure);
    if (!expression && !could_be_name(text))
        return NULL;
    if (!expression || has_part(text, FRAME_CUT) || has_part(text, FRAME_OVERFLOW)) {
        pattern_free(expression);
        expression = compile_parts(text, extent);
    }
    size_t size = strlen(text) + 1;
    struct name_pattern *pattern = calloc(1, sizeof *pattern + size);
    pattern->expression = expression;
    memcpy(pattern->text, text, size);
    return pattern;
}

void name_pattern_free(struct name_pattern *pattern) {
    if (pattern)
        pattern_free(pattern->expression);
    free(pattern);
}

// A space stands before the source line in a name, and '<' begins "<unknown>".
bool name_pattern_may_be_literal(const struct name_pattern *pattern) {
    return pattern &&
           (strpbrk(pattern->text, SPECIAL_CHARACTERS " <") || strstr(pattern->text, "0x"));
}

void name_pattern_consider(struct name_pattern *pattern, const char *name) {
    if (!pattern || strcmp(pattern->text, name) != 0 || !strpbrk(name, SPECIAL_CHARACTERS))
        return;
    pattern_free(pattern->expression);
    pattern->expression = NULL;
}

static bool match(struct name_pattern *pattern, const char *name, bool uses_expression) {
    bool matches = has_part(pattern->text, name) ||
                   (uses_expression && pattern_matches(pattern->expression, name));
    pattern->has_matched |= matches;
    return matches;
}

bool name_pattern_matches(struct name_pattern *pattern, const char *name) {
    return pattern && match(pattern, name, true);
}

bool name_pattern_spells(struct name_pattern *pattern, const char *name) {
    return pattern && match(pattern, name, strstr(pattern->text, "0x"));
}

bool name_pattern_has_matched(const struct name_pattern *pattern) {
    return pattern->has_matched;
}

bool name_pattern_gave_up(const struct name_pattern *pattern) {
    return pattern && pattern_gave_up(pattern->expression);
}
