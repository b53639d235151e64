
#include "dump/base/units.h"
#include "tools/analysis/filter/filter.h"
#include "tools/analysis/names/name_pattern.h"
#include "tools/analysis/names/names.h"
#include "tools/base/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum dimension { NO_DIMENSION, MEMORY, TIME };

struct unit {
    const char *symbol, *name;
    enum dimension dimension;
    long double size;
};

static const struct unit NO_UNIT = {"", "", NO_DIMENSION, 1};
static const struct unit UNITS[] = {
    {"b", "byte", MEMORY, 1},           {"kb", "kilobyte", MEMORY, 0x1p10},
    {"mb", "megabyte", MEMORY, 0x1p20}, {"gb", "gigabyte", MEMORY, 0x1p30},
    {"tb", "terabyte", MEMORY, 0x1p40}, {"pb", "petabyte", MEMORY, 0x1p50},
    {"ns", "nanosecond", TIME, 1},      {"us", "microsecond", TIME, 1e3},
    {"ms", "millisecond", TIME, 1e6},   {"s", "second", TIME, 1e9},
    {"sec", "second", TIME, 1e9},       {"hr", "hour", TIME, 3600e9},
};

// Both ends are in `unit`, and are included.
struct range {
    long double low, high;
    const struct unit *unit;
};

struct label_filter {
    struct profile *profile;
    bool has_key, is_range, keeps_matches, has_matched;
    bool wants_unlabelled; // the text is KEY=(none), as reports call the samples that lack the key
    profile_text key;
    struct range range;
    ARRAY(struct name_pattern *) patterns;
};

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static const struct unit *unit_named(const char *text, size_t length) {
    length -= length > 2 && tolower((unsigned char)text[length - 1]) == 's'; // "bytes", not "ms"
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (is_word(text, length, UNITS[i].symbol) || is_word(text, length, UNITS[i].name))
            return &UNITS[i];
    return &NO_UNIT;
}

// A filter may also spell a size as every other option does: 4K, 1MiB.
static const struct unit *typed_unit(const char *text, size_t length) {
    const struct unit *unit = unit_named(text, length);
    char one[8];
    uint64_t bytes;
    if (unit != &NO_UNIT || length == 0 ||
        snprintf(one, sizeof one, "1%.*s", (int)length, text) >= (int)sizeof one ||
        !parse_size(one, &bytes))
        return unit;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (UNITS[i].dimension == MEMORY && UNITS[i].size == bytes)
            return &UNITS[i];
    return unit;
}

// The unit of a numeric label, which pprof takes from the key if the label states none.
static const char *label_unit(const struct profile *profile, const struct profile_label *label) {
    const char *key = profile_string(profile, label->key);
    if (label->unit)
        return profile_string(profile, label->unit);
    return strcmp(key, "request") == 0 || strcmp(key, "alignment") == 0 ? "bytes" : key;
}

// Takes an integer and its unit from the front of the text.
static bool take_quantity(const char **text, long double *number, const struct unit **unit) {
    if (!isdigit((unsigned char)(*text)[**text == '+' || **text == '-']))
        return false;
    char *letters;
    *number = strtoll(*text, &letters, 10);
    for (*text = letters; isalpha((unsigned char)**text);)
        ++*text;
    *unit = typed_unit(letters, *text - letters);
    return true;
}

// Reads "N", "N:", ":N" or "N:M", where each number may have a unit.
static bool parse_range(const char *text, struct range *range) {
    *range = (struct range){-INFINITY, INFINITY, &NO_UNIT};
    bool has_low = take_quantity(&text, &range->low, &range->unit);
    if (*text != ':') {
        range->high = range->low;
        return has_low && !*text;
    }
    text++;
    const struct unit *unit;
    if (!take_quantity(&text, &range->high, &unit))
        return has_low && !*text;
    if (!has_low)
        range->unit = unit;
    if (unit->dimension == NO_DIMENSION)
        return !*text;
    range->high *= unit->size / range->unit->size;
    return !*text && unit->dimension == range->unit->dimension;
}

static bool is_in_range(const struct label_filter *filter, const struct profile_label *label) {
    const struct range *range = &filter->range;
    const char *name = label_unit(filter->profile, label);
    const struct unit *unit = unit_named(name, strlen(name));
    long double number = label->number;
    if (unit->dimension != NO_DIMENSION) {
        if (unit->dimension != range->unit->dimension)
            return false;
        number = number * unit->size / range->unit->size;
    }
    return number >= range->low && number <= range->high;
}

static bool text_matches(const struct label_filter *filter, struct name_pattern *pattern,
                         const struct profile_label *label) {
    const char *value = profile_string(filter->profile, label->text);
    if (filter->has_key)
        return name_pattern_matches(pattern, value);
    char *pair = format_text("%s:%s", profile_string(filter->profile, label->key), value);
    bool matches = name_pattern_matches(pattern, pair);
    free(pair);
    return matches;
}

// A NULL pattern stands for the range.
static bool some_label_matches(const struct label_filter *filter, struct name_pattern *pattern,
                               size_t sample) {
    struct profile_span labels = filter->profile->samples.items[sample].labels;
    for (uint32_t i = 0; i < labels.count; i++) {
        const struct profile_label *label = &filter->profile->labels.items[labels.first + i];
        if (filter->has_key && label->key != filter->key)
            continue;
        if (pattern ? label->text && text_matches(filter, pattern, label)
                    : !label->text && is_in_range(filter, label))
            return true;
    }
    return false;
}

// With a key, any of the patterns will do. Without one, each must find a label.
static bool sample_matches(const struct label_filter *filter, size_t sample) {
    if (filter->wants_unlabelled && !profile_find_label(filter->profile, sample, filter->key))
        return true;
    if (filter->is_range)
        return some_label_matches(filter, NULL, sample);
    ARRAY_EACH (pattern, filter->patterns)
        if (some_label_matches(filter, *pattern, sample) == filter->has_key)
            return filter->has_key;
    return !filter->has_key;
}

static bool is_kept(void *context, size_t sample) {
    struct label_filter *filter = context;
    bool matches = sample_matches(filter, sample);
    filter->has_matched |= matches;
    return matches == filter->keeps_matches;
}

// Splits `text` in place.
static bool parse_filter(struct label_filter *filter, char *text, struct failure *failure) {
    if (strchr(text, '=')) {
        const char *key = strsep(&text, "=");
        filter->has_key = *key;
        filter->key = profile_find_string(filter->profile, key);
    }
    filter->wants_unlabelled = filter->has_key && strcmp(text, NAME_NO_LABEL) == 0;
    filter->is_range = parse_range(text, &filter->range);
    while (!filter->is_range && text) {
        struct name_pattern **pattern = APPEND(filter->patterns);
        *pattern = name_pattern_new(strsep(&text, ","), MATCH_ANYWHERE, failure);
        if (!*pattern)
            return false;
        for (size_t i = 0; filter->has_key && i < profile_string_count(filter->profile); i++)
            name_pattern_consider(*pattern, profile_string(filter->profile, i));
    }
    return true;
}

bool label_filter_apply(struct profile *profile, const char *text, bool keeps_matches,
                        bool *has_matched, struct failure *failure) {
    struct label_filter filter = {.profile = profile, .keeps_matches = keeps_matches};
    char *copy = strdup(text);
    bool is_done = parse_filter(&filter, copy, failure);
    if (is_done)
        keep_samples(profile, is_kept, &filter);
    *has_matched = filter.has_matched;
    ARRAY_EACH (pattern, filter.patterns) {
        if (name_pattern_gave_up(*pattern))
            is_done = fail(failure, "the pattern takes too long to match");
        name_pattern_free(*pattern);
    }
    free(filter.patterns.items);
    free(copy);
    return is_done;
}
