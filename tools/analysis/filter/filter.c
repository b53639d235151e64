#include "tools/analysis/filter/filter.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/name_pattern.h"
#include "tools/analysis/names/names.h"

#include <stdlib.h>
#include <string.h>

// The first ones are single patterns. The last two have a language of their own.
enum { FOCUS, IGNORE, HIDE, SHOW, TAGSHOW, TAGHIDE, TAGFOCUS, TAGIGNORE, PATTERN_COUNT = TAGFOCUS };

const char *const FILTER_NAMES[] = {"focus",   "ignore",   "hide",      "show", "tagshow",
                                    "taghide", "tagfocus", "tagignore", NULL};

// The forms in which reports print a frame: as usual, with --lines, and with --raw.
static const struct naming PRINTED_FORMS[] = {
    {0}, {.lines = true}, {.raw = true}, {.raw = true, .lines = true}};

enum location_mark { IS_FOCUSED = 1, IS_IGNORED = 2, IS_HIDDEN = 4 };

struct filtering {
    struct profile *profile;
    struct name_pattern *patterns[PATTERN_COUNT];
    // By string, two bits for each pattern: whether it has been tried on it, and whether it
    // matched.
    uint16_t *answers;
    uint8_t *marks; // by location: a set of enum location_mark
    // One for each printed form. They are made only if a pattern may be a name from a report.
    struct namer *namers[COUNT_OF(PRINTED_FORMS)];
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
    if (!(*answer & asked) && name_pattern_matches(filtering->patterns[pattern],
                                                   profile_string(filtering->profile, text)))
        *answer |= matched;
    *answer |= asked;
    return *answer & matched;
}

// Whether the pattern spells a name that reports print for one of a location's frames.
static bool is_printed_name(struct filtering *filtering, int pattern,
                            const struct profile_location *location, uint32_t inlined) {
    if (!name_pattern_may_be_literal(filtering->patterns[pattern]))
        return false;
    for (size_t form = 0; form < COUNT_OF(PRINTED_FORMS); form++) {
        const struct namer *namer = filtering->namers[form];
        uint32_t name = namer_frame(namer, location - filtering->profile->locations.items, inlined);
        if (name_pattern_spells(filtering->patterns[pattern], namer_text(namer, name)))
            return true;
    }
    return false;
}

static bool line_matches(struct filtering *filtering, int pattern,
                         const struct profile_location *location, uint32_t inlined) {
    struct profile_line line = filtering->profile->lines.items[location->lines.first + inlined];
    const struct profile_function *function = &filtering->profile->functions.items[line.function];
    return text_matches(filtering, pattern, function->name) ||
           text_matches(filtering, pattern, function->file) ||
           is_printed_name(filtering, pattern, location, inlined);
}

static bool module_matches(struct filtering *filtering, int pattern,
                           const struct profile_location *location) {
    return location->mapping != PROFILE_NONE &&
           text_matches(filtering, pattern,
                        filtering->profile->mappings.items[location->mapping].file);
}

static bool location_matches(struct filtering *filtering, int pattern,
                             const struct profile_location *location) {
    for (uint32_t i = 0; i < location->lines.count; i++)
        if (line_matches(filtering, pattern, location, i))
            return true;
    return module_matches(filtering, pattern, location) ||
           (location->lines.count == 0 && is_printed_name(filtering, pattern, location, 0));
}

// Applies --hide and --show to the inlined frames of a location. Returns whether any is left.
// Runs of lines, frames and labels may be shared, so here and below the result is a new run.
static bool keep_shown_lines(struct filtering *filtering, struct profile_location *location) {
    struct profile *profile = filtering->profile;
    bool has_show = filtering->patterns[SHOW];
    bool has_hidden = location_matches(filtering, HIDE, location);
    if (!has_show && !has_hidden)
        return true;
    if (location->lines.count == 0) // as in pprof, its module's name is not enough to show it
        return !has_hidden && is_printed_name(filtering, SHOW, location, 0);
    bool hides_all = module_matches(filtering, HIDE, location);
    bool shows_all = !has_show || module_matches(filtering, SHOW, location);
    struct profile_span kept = {profile->lines.count, 0};
    for (uint32_t i = 0; !hides_all && i < location->lines.count; i++) {
        struct profile_line line = profile->lines.items[location->lines.first + i];
        if (!line_matches(filtering, HIDE, location, i) &&
            (shows_all || line_matches(filtering, SHOW, location, i)))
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
    if (!keep_shown_lines(filtering, location))
        mark |= IS_HIDDEN;
    return mark;
}

// Says whether to keep a sample, and takes the hidden frames out of its stack.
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

// Lets the patterns of frames see every printed name.
static void find_printed_names(struct filtering *filtering) {
    bool is_needed = false;
    for (int pattern = FOCUS; pattern <= SHOW; pattern++)
        is_needed |= name_pattern_may_be_literal(filtering->patterns[pattern]);
    for (size_t form = 0; is_needed && form < COUNT_OF(PRINTED_FORMS); form++) {
        struct namer *namer = namer_new(filtering->profile, &PRINTED_FORMS[form]);
        filtering->namers[form] = namer;
        for (uint32_t name = 0; name < namer_count(namer); name++)
            for (int pattern = FOCUS; pattern <= SHOW; pattern++)
                name_pattern_consider(filtering->patterns[pattern], namer_text(namer, name));
    }
}

static void filter_stacks(struct filtering *filtering) {
    struct profile *profile = filtering->profile;
    find_printed_names(filtering);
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
        filtering->patterns[i] = name_pattern_new(texts[i], MATCH_ANYWHERE, &cause);
        if (!filtering->patterns[i])
            return fail(failure, "--%s '%s': %s", FILTER_NAMES[i], texts[i], cause.text);
    }
    return true;
}

static bool filter_by_label(struct profile *profile, int which, const char *text, filter_set *idle,
                            struct failure *failure) {
    struct failure cause;
    bool has_matched = true;
    if (is_given(text) &&
        !label_filter_apply(profile, text, which == TAGFOCUS, &has_matched, &cause))
        return fail(failure, "--%s '%s': %s", FILTER_NAMES[which], text, cause.text);
    if (!has_matched)
        *idle |= 1U << which;
    return true;
}

static bool run_filters(struct filtering *filtering, const struct filter *filter, filter_set *idle,
                        struct failure *failure) {
    struct profile *profile = filtering->profile;
    struct name_pattern **patterns = filtering->patterns;
    size_t sample_count = profile->samples.count;
    if (patterns[FOCUS] || patterns[IGNORE] || patterns[HIDE] || patterns[SHOW])
        filter_stacks(filtering);
    if (!filter_by_label(profile, TAGFOCUS, filter->tagfocus, idle, failure) ||
        !filter_by_label(profile, TAGIGNORE, filter->tagignore, idle, failure))
        return false;
    if (patterns[TAGSHOW] || patterns[TAGHIDE])
        filter_label_keys(filtering);
    if ((profile->samples.count < sample_count || filtering->has_hidden_sizes) &&
        !profile_fact(profile, FACT_FILTERED))
        profile_add_fact(profile, "#" FACT_FILTERED, "1");
    for (int i = 0; i < PATTERN_COUNT; i++) {
        if (name_pattern_gave_up(patterns[i]))
            return fail(failure, "--%s: the pattern takes too long to match", FILTER_NAMES[i]);
        if (patterns[i] && !name_pattern_has_matched(patterns[i]))
            *idle |= 1U << i;
    }
    return true;
}

bool filter_apply(struct profile *profile, const struct filter *filter, filter_set *idle,
                  struct failure *failure) {
    *idle = 0;
    struct filtering filtering = {
        .profile = profile,
        .answers = calloc(profile_string_count(profile), sizeof *filtering.answers),
        .marks = calloc(profile->locations.count + 1, sizeof *filtering.marks),
    };
    bool is_done = compile_patterns(&filtering, filter, failure) &&
                   run_filters(&filtering, filter, idle, failure);
    for (int i = 0; i < PATTERN_COUNT; i++)
        name_pattern_free(filtering.patterns[i]);
    for (size_t form = 0; form < COUNT_OF(PRINTED_FORMS); form++)
        namer_free(filtering.namers[form]);
    free(filtering.answers);
    free(filtering.marks);
    return is_done;
}
