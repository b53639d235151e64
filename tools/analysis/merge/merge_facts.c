#include "tools/analysis/merge/merge_facts.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "dump/base/count_of.h"
#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "dump/profile/time_profile.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"

enum { MOST_WARNINGS = 10, MOST_TYPE_WARNINGS = 40, MOST_KEYS = 200 };

// The first four hold only if every part states the fact: a figure for some would mislead.
enum fact_rule { RULE_SAME, RULE_ADD, RULE_LEAST, RULE_MOST, RULE_ADD_STATED, RULE_ANY };
enum fact_scope { OF_ANY_SUM, OF_SERVICE, BLIND_SPOT };

// A fact that is not here belongs to one process or one moment, and is dropped. A key is a pattern,
// with the '#' that it has in the sum. A blind spot holds in any sum, and in a conversion too.
static const struct fact_row {
    const char *key;
    enum fact_rule rule;
    enum fact_scope scope;
    const char *only_value; // the row is for no other value; or NULL
} FACTS[] = {
    {FACT_PROGRAM, RULE_SAME, OF_ANY_SUM, NULL},
    {FACT_HOST, RULE_SAME, OF_ANY_SUM, NULL},
    {"#" FACT_CPU_USED, RULE_ADD_STATED, OF_ANY_SUM, NULL},
    {"#" FACT_CPU_UNEXPLAINED, RULE_ADD_STATED, OF_ANY_SUM, NULL},
    {"#" FACT_FINEST_RATE, RULE_LEAST, OF_ANY_SUM, NULL},
    {"#" FACT_COARSEST_RATE, RULE_MOST, OF_ANY_SUM, NULL},
    {"#" FACT_UNSAMPLED, RULE_ANY, BLIND_SPOT, NULL},
    {"#" FACT_ATTACHED, RULE_ADD_STATED, BLIND_SPOT, NULL},
    {"#" FACT_OWN_MALLOC, RULE_ANY, OF_ANY_SUM, NULL},
    {"#" FACT_FILTERED, RULE_ANY, BLIND_SPOT, NULL},
    {"#" FACT_SAMPLES_DROPPED, RULE_ADD_STATED, BLIND_SPOT, NULL},
    {"#" FACT_LEFT_OUT, RULE_ADD_STATED, BLIND_SPOT, NULL},
    {FACT_REASON, RULE_ANY, BLIND_SPOT, "window"},
    {FACT_REASON, RULE_SAME, OF_SERVICE, NULL},
    {"#" FACT_ENDING, RULE_SAME, OF_SERVICE, NULL},
    {"#" FACT_PEAK_BORN, RULE_SAME, OF_SERVICE, NULL},
    {"#" FACT_GO, RULE_ANY, OF_SERVICE, NULL},
    {"#size_classes.*", RULE_SAME, OF_SERVICE, NULL},
    {"#" FACT_PYTHON_POOLS, RULE_ANY, OF_SERVICE, POOLS_OFF},
    {"#" FACT_MAPPED_POOLS, RULE_ADD_STATED, OF_SERVICE, NULL},
    {"#memory.*", RULE_ADD, OF_SERVICE, NULL},
    {"#" FACT_LEDGER_BYTES, RULE_ADD, OF_SERVICE, NULL},
    {FACT_SCAN_PASSES, RULE_LEAST, OF_SERVICE, NULL},
    {FACT_SCAN_OBJECTS, RULE_ADD, OF_SERVICE, NULL},
};

struct summed_fact {
    const struct fact_row *row;
    uint64_t stated_count, last_part; // how many parts have stated it, and the number of the latest
    uint64_t number;
    uint32_t value; // among the values
    bool differs;
};

static const struct fact_row *row_for(const char *key, const char *value, bool is_service) {
    for (const struct fact_row *row = FACTS; row < FACTS + COUNT_OF(FACTS); row++)
        if (fnmatch(row->key + (*row->key == '#'), key, 0) == 0 &&
            (is_service || row->scope != OF_SERVICE) &&
            (!row->only_value || strcmp(row->only_value, value) == 0))
            return row;
    return NULL;
}

static void add_value(struct merge_facts *facts, struct summed_fact *fact, const char *value) {
    enum fact_rule rule = fact->row->rule;
    uint64_t number = 0;
    bool is_first = fact->stated_count == 0;
    if (rule == RULE_SAME || rule == RULE_ANY) {
        if (is_first)
            fact->value = string_table_add(&facts->values, value);
        fact->differs |=
            rule == RULE_SAME && strcmp(value, string_table_get(&facts->values, fact->value)) != 0;
    } else if (!parse_count(value, &number) || number > INT64_MAX) {
        return;
    } else if (rule == RULE_LEAST || rule == RULE_MOST) {
        fact->differs |= number == 0; // which stands for "not known"
        if (is_first || (number < fact->number) == (rule == RULE_LEAST))
            fact->number = number;
    } else {
        fact->number = fact->number + number < INT64_MAX ? fact->number + number : INT64_MAX;
    }
    fact->stated_count += fact->last_part != facts->part_count;
    fact->last_part = facts->part_count;
}

static void add_comment(struct merge_facts *facts, const char *comment) {
    char key[64];
    comment += *comment == '#';
    const char *equals = strchr(comment, '=');
    if (!equals || equals - comment >= (ptrdiff_t)sizeof key)
        return;
    snprintf(key, sizeof key, "%.*s", (int)(equals - comment), comment);
    const struct fact_row *row = row_for(key, equals + 1, facts->is_service);
    if (!row || (string_table_count(&facts->keys) > MOST_KEYS && row->scope == OF_SERVICE))
        return;
    uint32_t number = string_table_add(&facts->keys, key);
    struct summed_fact *fact =
        number > facts->facts.count ? APPEND(facts->facts) : &facts->facts.items[number - 1];
    if (!fact->row || row < fact->row) // of two rows for one key, the first wins
        *fact = (struct summed_fact){.row = row};
    if (fact->row == row)
        add_value(facts, fact, equals + 1);
}

static void write_facts(const struct merge_facts *facts, bool only_blind_spots,
                        struct profile *sum) {
    for (size_t i = 0; i < facts->facts.count; i++) {
        const struct summed_fact *fact = &facts->facts.items[i];
        enum fact_rule rule = fact->row->rule;
        if (fact->differs ||
            fact->stated_count < (rule < RULE_ADD_STATED ? facts->part_count : 1) ||
            (only_blind_spots && fact->row->scope != BLIND_SPOT))
            continue;
        char *key = format_text("%s%s", *fact->row->key == '#' ? "#" : "",
                                string_table_get(&facts->keys, i + 1));
        if (rule == RULE_SAME || rule == RULE_ANY)
            profile_add_fact(sum, key, "%s", string_table_get(&facts->values, fact->value));
        else if (fact->number || !only_blind_spots)
            profile_add_fact(sum, key, "%" PRIu64, fact->number);
        free(key);
    }
    // A service's members say which of them were ending.
    if (facts->has_ending && !facts->is_service)
        profile_add_fact(sum, "#" FACT_ENDING, FACT_ENDING_EXIT);
    // Like a peak, a sum that has one in it has no allocated totals and no interval.
    if (facts->has_peak)
        profile_add_fact(sum, FACT_PEAK, "each");
}

static void add_warnings(struct merge_facts *facts, const struct profile *profile) {
    size_t position = 0;
    facts->has_samples |=
        count_fact(profile, FACT_SAMPLES_TAKEN, (int64_t)profile->samples.count) > 0;
    for (const char *warning; (warning = profile_next_fact(profile, FACT_WARNING, &position));) {
        if (string_table_find(&facts->warnings, warning) != STRING_NONE)
            continue;
        if (string_table_count(&facts->warnings) <= MOST_WARNINGS)
            string_table_add(&facts->warnings, warning);
        else
            facts->warnings_left_out++;
    }
}

// Each is kept whole, as the comment that it is. There are only a few for each type.
static void add_warnings_of_types(struct merge_facts *facts, const struct profile *profile) {
    static const char PREFIX[] = "#" FACT_WARNING_OF;
    ARRAY_EACH (comment, profile->comments) {
        const char *text = profile_string(profile, *comment);
        if (strncmp(text, PREFIX, strlen(PREFIX)) == 0 &&
            string_table_count(&facts->type_warnings) <= MOST_TYPE_WARNINGS)
            string_table_add(&facts->type_warnings, text);
    }
}

static void write_warnings(const struct merge_facts *facts, struct profile *sum) {
    for (uint32_t i = 1; i < string_table_count(&facts->warnings); i++)
        if (!facts->has_samples || !says_nothing_was_sampled(string_table_get(&facts->warnings, i)))
            profile_add_fact_once(sum, FACT_WARNING, string_table_get(&facts->warnings, i));
    for (uint32_t i = 1; i < string_table_count(&facts->type_warnings); i++)
        profile_add_comment(sum, string_table_get(&facts->type_warnings, i));
    if (facts->warnings_left_out)
        profile_add_fact(sum, FACT_WARNING, "the merged profiles had %" PRIu64 " more warnings",
                         facts->warnings_left_out);
    if (facts->repeats_a_run)
        profile_add_fact_once(sum, FACT_WARNING,
                              "some merged profiles are of the same process, so what they share "
                              "is counted more than once");
    if (facts->has_peak)
        profile_add_fact_once(sum, FACT_WARNING,
                              "some merged profiles are peaks, which need not have coincided and "
                              "whose sampling error is unknown");
}

void merge_facts_add(struct merge_facts *facts, const struct profile *profile) {
    facts->part_count++;
    ARRAY_EACH (comment, profile->comments)
        add_comment(facts, profile_string(profile, *comment));
    add_warnings(facts, profile);
    add_warnings_of_types(facts, profile);
    facts->has_peak |= profile_fact(profile, FACT_PEAK) != NULL;
    facts->has_ending |= has_ending_process(profile);
    const char *run = profile_fact(profile, FACT_RUN);
    if (run) {
        facts->repeats_a_run |= string_table_find(&facts->runs, run) != STRING_NONE;
        string_table_add(&facts->runs, run);
    }
    facts->profile_count += count_fact(profile, FACT_MERGED, 0) ?: 1;
}

static void free_facts(struct merge_facts *facts) {
    struct string_table *tables[] = {&facts->keys, &facts->values, &facts->runs, &facts->warnings,
                                     &facts->type_warnings};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        string_table_end(tables[i]);
    free(facts->facts.items);
}

void merge_facts_end(struct merge_facts *facts, struct profile *sum) {
    if (facts->profile_count)
        profile_add_fact(sum, FACT_MERGED, "%" PRIu64, facts->profile_count);
    write_facts(facts, false, sum);
    write_warnings(facts, sum);
    free_facts(facts);
}

void copy_blind_spots(const struct profile *source, struct profile *copy) {
    struct merge_facts facts = {0};
    merge_facts_add(&facts, source);
    write_facts(&facts, true, copy);
    free_facts(&facts);
}
