#include "tools/analysis/merge/merge_facts.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/stats/facts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WARNINGS = 10 };

static void keep_if_shared(struct merge_facts *facts, profile_text *kept, const char *value) {
    if (facts->profile_count == 0 && value)
        *kept = profile_intern(facts->notes, value);
    else if (!value || strcmp(value, profile_string(facts->notes, *kept)) != 0)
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
    struct profile *notes = facts->notes;
    size_t position = 0;
    for (const char *warning; (warning = profile_next_fact(profile, FACT_WARNING, &position));) {
        if (profile_find_string(notes, warning) != PROFILE_NONE)
            continue;
        if (notes->comments.count < MOST_WARNINGS)
            profile_add_comment(notes, warning);
        else
            facts->warnings_left_out++;
    }
}

bool merge_facts_add(struct merge_facts *facts, const struct profile *profile) {
    if (!facts->notes && !(facts->notes = profile_new()))
        return false;
    keep_if_shared(facts, &facts->program, profile_fact(profile, FACT_PROGRAM));
    keep_if_shared(facts, &facts->host, profile_fact(profile, FACT_HOST));
    widen_rates(facts, profile);
    add_warnings(facts, profile);
    facts->was_unsampled |= profile_fact(profile, FACT_UNSAMPLED) != NULL;
    facts->has_peak |= profile_fact(profile, FACT_PEAK) != NULL;
    const char *run = profile_fact(profile, FACT_RUN);
    if (run) {
        facts->repeats_a_run |= profile_find_string(facts->notes, run) != PROFILE_NONE;
        profile_intern(facts->notes, run);
    }
    uint64_t already_merged = count_fact(profile, FACT_MERGED, 0);
    facts->profile_count += already_merged ? already_merged : 1;
    return !facts->notes->out_of_memory;
}

static void write_warnings(const struct merge_facts *facts, struct profile *sum) {
    ARRAY_EACH (warning, facts->notes->comments)
        profile_add_fact_once(sum, FACT_WARNING, profile_string(facts->notes, *warning));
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
    if (!facts->notes)
        return;
    profile_add_fact(sum, FACT_MERGED, "%" PRIu64, facts->profile_count);
    if (facts->program)
        profile_add_fact(sum, FACT_PROGRAM, "%s", profile_string(facts->notes, facts->program));
    if (facts->host)
        profile_add_fact(sum, FACT_HOST, "%s", profile_string(facts->notes, facts->host));
    if (facts->finest_rate && facts->coarsest_rate) {
        profile_add_fact(sum, "#" FACT_FINEST_RATE, "%" PRIu64, facts->finest_rate);
        profile_add_fact(sum, "#" FACT_COARSEST_RATE, "%" PRIu64, facts->coarsest_rate);
    }
    if (facts->was_unsampled)
        profile_add_fact(sum, "#" FACT_UNSAMPLED, "1");
    write_warnings(facts, sum);
    profile_free(facts->notes);
}
