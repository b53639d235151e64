#include "tools/analysis/merge/merge_facts.h"

#include "dump/profile/heap_profile.h"
#include "dump/profile/time_profile.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/stats/facts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WARNINGS = 10, MOST_TYPE_WARNINGS = 40 };

static void keep_if_shared(struct merge_facts *facts, uint32_t *kept, const char *value) {
    if (facts->profile_count == 0 && value)
        *kept = string_table_add(&facts->names, value);
    else if (!value || strcmp(value, string_table_get(&facts->names, *kept)) != 0)
        *kept = 0;
}

static void widen_rates(struct merge_facts *facts, const struct profile *profile) {
    bool is_first = facts->profile_count == 0;
    uint64_t finest = count_fact(profile, FACT_FINEST_RATE, 0);
    uint64_t coarsest = count_fact(profile, FACT_COARSEST_RATE, 0);
    if (is_first || finest < facts->finest_rate)
        facts->finest_rate = finest;
    if (is_first || !coarsest || (facts->coarsest_rate && coarsest > facts->coarsest_rate))
        facts->coarsest_rate = coarsest;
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

bool merge_facts_add(struct merge_facts *facts, const struct profile *profile) {
    keep_if_shared(facts, &facts->program, profile_fact(profile, FACT_PROGRAM));
    keep_if_shared(facts, &facts->host, profile_fact(profile, FACT_HOST));
    widen_rates(facts, profile);
    add_warnings(facts, profile);
    add_warnings_of_types(facts, profile);
    facts->cpu_used_ns += count_fact(profile, FACT_CPU_USED, 0);
    facts->cpu_unexplained_ns += count_fact(profile, FACT_CPU_UNEXPLAINED, 0);
    facts->was_unsampled |= profile_fact(profile, FACT_UNSAMPLED) != NULL;
    facts->has_peak |= profile_fact(profile, FACT_PEAK) != NULL;
    const char *run = profile_fact(profile, FACT_RUN);
    if (run) {
        facts->repeats_a_run |= string_table_find(&facts->runs, run) != STRING_NONE;
        string_table_add(&facts->runs, run);
    }
    uint64_t already_merged = count_fact(profile, FACT_MERGED, 0);
    facts->profile_count += already_merged ? already_merged : 1;
    return !facts->names.out_of_memory && !facts->runs.out_of_memory &&
           !facts->warnings.out_of_memory && !facts->type_warnings.out_of_memory;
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

void merge_facts_end(struct merge_facts *facts, struct profile *sum) {
    if (!facts->profile_count)
        return;
    profile_add_fact(sum, FACT_MERGED, "%" PRIu64, facts->profile_count);
    if (facts->program)
        profile_add_fact(sum, FACT_PROGRAM, "%s", string_table_get(&facts->names, facts->program));
    if (facts->host)
        profile_add_fact(sum, FACT_HOST, "%s", string_table_get(&facts->names, facts->host));
    if (facts->cpu_used_ns) {
        profile_add_fact(sum, "#" FACT_CPU_USED, "%" PRIu64, facts->cpu_used_ns);
        profile_add_fact(sum, "#" FACT_CPU_UNEXPLAINED, "%" PRIu64, facts->cpu_unexplained_ns);
    }
    if (facts->finest_rate && facts->coarsest_rate) {
        profile_add_fact(sum, "#" FACT_FINEST_RATE, "%" PRIu64, facts->finest_rate);
        profile_add_fact(sum, "#" FACT_COARSEST_RATE, "%" PRIu64, facts->coarsest_rate);
    }
    if (facts->was_unsampled)
        profile_add_fact(sum, "#" FACT_UNSAMPLED, "1");
    write_warnings(facts, sum);
    string_table_end(&facts->names);
    string_table_end(&facts->runs);
    string_table_end(&facts->warnings);
    string_table_end(&facts->type_warnings);
}
