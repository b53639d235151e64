#include "tools/analysis/filter/filter.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/filter/label_filter.h"
#include "tools/base/pattern.h"

#include <stdlib.h>
#include <string.h>

enum { FOCUS, IGNORE, HIDE, SHOW, TAGSHOW, TAGHIDE, PATTERN_COUNT };

static const char *const PATTERN_NAMES[] = {"focus", "ignore",  "hide",
                                            "show",  "tagshow", "taghide"};

enum location_mark { IS_FOCUSED = 1, IS_IGNORED = 2, IS_HIDDEN = 4 };

struct filtering {
    struct profile *profile;
    struct pattern *patterns[PATTERN_COUNT];
    uint16_t *answers; // by string: two bits for each pattern, so that none is matched twice
    uint8_t *marks;    // by location
    bool has_hidden_sizes;
};

void keep_samples(struct profile *profile, bool (*keep)(void *context, size_t sample),
                  void *context) {
    size_t kept = 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        if (!keep(context, sample))
            continue;
        profile->samples.items[kept] = profile->samples.items[sample];
        memmove(profile_values(profile, kept++), profile_values(profile, sample),
                profile->types.count * sizeof(struct profile_value));
    }
    profile->samples.count = kept;
    profile->values.count = kept * profile->types.count;
}

static bool text_matches(struct filtering *filtering, int pattern, profile_text text) {
    uint16_t asked = 1 << 2 * pattern, matched = 2 * asked, *answer = &filtering->answers[text];
    if (!(*answer & asked) &&
        pattern_matches(filtering->patterns[pattern], profile_string(filtering->profile, text)))
        *answer |= matched;
    *answer |= asked;
    return *answer & matched;
}

static bool line_matches(struct filtering *filtering, int pattern, struct profile_line line) {
    const struct profile_function *function = &filtering->profile->functions.items[line.function];
    return text_matches(filtering, pattern, function->name) ||
           text_matches(filtering, pattern, function->file);
}

static bool module_matches(struct filtering *filtering, int pattern,
                           const struct profile_location *location) {
    return location->mapping != PROFILE_NONE &&
           text_matches(filtering, pattern,
                        filtering->profile->mappings.items[location->mapping].file);
}

static bool location_matches(struct filtering *filtering, int pattern,
                             const struct profile_location *location) {
    const struct profile_line *lines = filtering->profile->lines.items;
    for (uint32_t i = 0; i < location->lines.count; i++)
        if (line_matches(filtering, pattern, lines[location->lines.first + i]))
            return true;
    return module_matches(filtering, pattern, location);
}

// Keeps the lines that match, or those that do not. Returns whether any is left.
// The result is a new run, here and below, since runs may be shared.
static bool keep_lines(struct filtering *filtering, int pattern, bool wanted,
                       struct profile_location *location) {
    struct profile *profile = filtering->profile;
    bool all_match = module_matches(filtering, pattern, location);
    struct profile_span kept = {profile->lines.count, 0};
    for (uint32_t i = 0; i < location->lines.count; i++) {
        struct profile_line line = profile->lines.items[location->lines.first + i];
        if ((all_match || line_matches(filtering, pattern, line)) == wanted)
            kept.count += profile_add_lines(profile, &line, 1).count;
    }
    location->lines = kept;
    return kept.count;
}

static uint8_t mark_location(struct filtering *filtering, struct profile_location *location) {
    uint8_t mark = 0;
    if (!filtering->patterns[FOCUS] || location_matches(filtering, FOCUS, location))
        mark |= IS_FOCUSED;
    if (location_matches(filtering, IGNORE, location))
        mark |= IS_IGNORED;
    if (location_matches(filtering, HIDE, location) &&
        !keep_lines(filtering, HIDE, false, location))
        mark |= IS_HIDDEN;
    if (filtering->patterns[SHOW] && !keep_lines(filtering, SHOW, true, location))
        mark |= IS_HIDDEN;
    return mark;
}

static bool filter_stack(void *context, size_t sample) {
    struct filtering *filtering = context;
    struct profile *profile = filtering->profile;
    struct profile_span *frames = &profile->samples.items[sample].frames;
    uint8_t marks = 0;
    for (uint32_t i = 0; i < frames->count; i++)
        marks |= filtering->marks[profile->frames.items[frames->first + i]];
    if (!(marks & IS_FOCUSED) || marks & IS_IGNORED)
        return false;
    if (!(marks & IS_HIDDEN))
        return true;
    struct profile_span kept = {profile->frames.count, 0};
    for (uint32_t i = 0; i < frames->count; i++) {
        uint32_t location = profile->frames.items[frames->first + i];
        if (!(filtering->marks[location] & IS_HIDDEN))
            kept.count += profile_add_frames(profile, &location, 1).count;
    }
    *frames = kept;
    return kept.count;
}

static void filter_stacks(struct filtering *filtering) {
    struct profile *profile = filtering->profile;
    for (size_t i = 0; i < profile->locations.count; i++)
        filtering->marks[i] = mark_location(filtering, &profile->locations.items[i]);
    keep_samples(profile, filter_stack, filtering);
}

static void filter_label_keys(struct filtering *filtering) {
    struct profile *profile = filtering->profile;
    profile_text size_key = profile_find_string(profile, LABEL_BYTES);
    ARRAY_EACH (sample, profile->samples) {
        struct profile_span kept = {profile->labels.count, 0};
        for (uint32_t i = 0; i < sample->labels.count; i++) {
            struct profile_label label = profile->labels.items[sample->labels.first + i];
            bool is_shown =
                !filtering->patterns[TAGSHOW] || text_matches(filtering, TAGSHOW, label.key);
            if (!text_matches(filtering, TAGHIDE, label.key) && is_shown)
                kept.count += profile_add_labels(profile, &label, 1).count;
            else if (label.key == size_key)
                filtering->has_hidden_sizes = true;
        }
        sample->labels = kept;
    }
}

static bool is_given(const char *text) {
    return text && *text;
}

static bool compile_patterns(struct filtering *filtering, const struct filter *filter,
                             struct failure *failure) {
    const char *texts[] = {filter->focus, filter->ignore,  filter->hide,
                           filter->show,  filter->tagshow, filter->taghide};
    for (int i = 0; i < PATTERN_COUNT; i++) {
        struct failure cause;
        if (!is_given(texts[i]))
            continue;
        filtering->patterns[i] = pattern_new(texts[i], MATCH_ANYWHERE, &cause);
        if (!filtering->patterns[i])
            return fail(failure, "--%s '%s': %s", PATTERN_NAMES[i], texts[i], cause.text);
    }
    return true;
}

static bool filter_by_label(struct profile *profile, const char *name, const char *text,
                            bool keeps_matches, const char **idle_filter, struct failure *failure) {
    struct failure cause;
    bool has_matched = true;
    if (is_given(text) && !label_filter_apply(profile, text, keeps_matches, &has_matched, &cause))
        return fail(failure, "--%s '%s': %s", name, text, cause.text);
    if (!has_matched)
        *idle_filter = name;
    return true;
}

static bool run_filters(struct filtering *filtering, const struct filter *filter,
                        const char **idle_filter, struct failure *failure) {
    struct profile *profile = filtering->profile;
    struct pattern **patterns = filtering->patterns;
    size_t sample_count = profile->samples.count;
    if (patterns[FOCUS] || patterns[IGNORE] || patterns[HIDE] || patterns[SHOW])
        filter_stacks(filtering);
    if (!filter_by_label(profile, "tagfocus", filter->tagfocus, true, idle_filter, failure) ||
        !filter_by_label(profile, "tagignore", filter->tagignore, false, idle_filter, failure))
        return false;
    if (patterns[TAGSHOW] || patterns[TAGHIDE])
        filter_label_keys(filtering);
    if ((profile->samples.count < sample_count || filtering->has_hidden_sizes) &&
        !profile_fact(profile, FACT_FILTERED))
        profile_add_fact(profile, "#" FACT_FILTERED, "1");
    for (int i = PATTERN_COUNT - 1; i >= 0; i--) {
        if (pattern_gave_up(patterns[i]))
            return fail(failure, "--%s: the pattern takes too long to match", PATTERN_NAMES[i]);
        if (patterns[i] && !pattern_has_matched(patterns[i]))
            *idle_filter = PATTERN_NAMES[i];
    }
    return !profile->out_of_memory || fail(failure, "out of memory");
}

bool filter_apply(struct profile *profile, const struct filter *filter, const char **idle_filter,
                  struct failure *failure) {
    *idle_filter = NULL;
    struct filtering filtering = {
        .profile = profile,
        .answers = calloc(profile_string_count(profile), sizeof *filtering.answers),
        .marks = calloc(profile->locations.count + 1, sizeof *filtering.marks),
    };
    bool is_done = filtering.answers && filtering.marks
                       ? compile_patterns(&filtering, filter, failure) &&
                             run_filters(&filtering, filter, idle_filter, failure)
                       : fail(failure, "out of memory");
    for (int i = 0; i < PATTERN_COUNT; i++)
        pattern_free(filtering.patterns[i]);
    free(filtering.answers);
    free(filtering.marks);
    return is_done;
}
