#include "tools/analysis/merge/service_facts.h"

#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/stable_hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_FACT_PREFIX "#memory."

// A file may state anything, and sums of its figures must not overflow.
static int64_t bounded_fact(const struct profile *profile, const char *key) {
    int64_t value = count_fact(profile, key, 0);
    return value < INT64_MAX / 4 ? value : 0;
}

int64_t service_started_ns(const profile_list *profiles) {
    int64_t earliest_ns = 0;
    ARRAY_EACH (profile, *profiles) {
        int64_t started_ns = bounded_fact(*profile, FACT_STARTED);
        if (started_ns && (!earliest_ns || started_ns < earliest_ns))
            earliest_ns = started_ns;
    }
    return earliest_ns;
}

int64_t service_clock_offset_ns(int64_t service_start_ns, const struct profile *profile) {
    int64_t started_ns = bounded_fact(profile, FACT_STARTED);
    return started_ns ? started_ns - service_start_ns : 0;
}

static struct member member_of(int64_t service_start_ns, const struct profile *profile) {
    int64_t offset_ns = service_clock_offset_ns(service_start_ns, profile);
    int64_t forked_ns = bounded_fact(profile, FACT_FORKED);
    int64_t uptime_ns = bounded_fact(profile, FACT_UPTIME);
    return (struct member){
        .run = strtoull(profile_fact(profile, FACT_RUN) ?: "", NULL, 16),
        .pid = bounded_fact(profile, FACT_PID),
        .began_ns = offset_ns + forked_ns,
        .uptime_ns = offset_ns + (uptime_ns > forked_ns ? uptime_ns : forked_ns),
        .resident_bytes = bounded_fact(profile, FACT_MEMORY_ANONYMOUS) +
                          bounded_fact(profile, FACT_MEMORY_FILES) +
                          bounded_fact(profile, FACT_MEMORY_SHARED),
        .rate_bytes = count_fact(profile, FACT_COARSEST_RATE, profile->period),
        .is_ending = is_ending(profile),
        .program = profile_fact(profile, FACT_PROGRAM) ?: "",
    };
}

static bool all_have(const profile_list *profiles, const char *key) {
    ARRAY_EACH (profile, *profiles)
        if (!sole_fact(*profile, key))
            return false;
    return true;
}

// Two sums with the same oldest process and the same clock can be paired, whoever else has come or
// gone: a sample that is in both has the same birth in both.
static void add_members(const profile_list *profiles, struct profile *sum) {
    int64_t started_ns = service_started_ns(profiles), uptime_ns = 0;
    ARRAY_EACH (profile, *profiles) {
        struct member member = member_of(started_ns, *profile);
        member_add(sum, &member);
        if (member.uptime_ns > uptime_ns)
            uptime_ns = member.uptime_ns;
    }
    if (!all_have(profiles, FACT_RUN) || !all_have(profiles, FACT_UPTIME))
        return;
    const struct profile *oldest = profiles->items[0];
    profile_add_fact(sum, FACT_RUN, "%016" PRIx64,
                     stable_hash_text(started_ns, profile_fact(oldest, FACT_RUN)));
    profile_add_fact(sum, "#" FACT_STARTED, "%" PRId64, started_ns);
    profile_add_fact(sum, "#" FACT_UPTIME, "%" PRId64, uptime_ns);
}

// `key` has its '#' if it is hidden. A sum over only some of the processes would mislead, and is
// left out.
static void add_up(const profile_list *profiles, const char *key, struct profile *sum) {
    double total = 0;
    ARRAY_EACH (profile, *profiles)
        total += number_fact(*profile, key);
    if (!isnan(total))
        profile_add_fact(sum, key, "%.0f", total);
}

static void add_memory(const profile_list *profiles, struct profile *sum) {
    const struct profile *first = profiles->items[0];
    ARRAY_EACH (text, first->comments) {
        const char *comment = profile_string(first, *text);
        char key[64];
        snprintf(key, sizeof key, "%.*s", (int)strcspn(comment, "="), comment);
        if (strncmp(key, MEMORY_FACT_PREFIX, strlen(MEMORY_FACT_PREFIX)) == 0)
            add_up(profiles, key, sum);
    }
    add_up(profiles, "#" FACT_LEDGER_BYTES, sum);
    add_up(profiles, "#" FACT_SAMPLES_DROPPED, sum);
}

// The sum has the time of the latest dump, and the duration of the longest window.
static void add_times(const profile_list *profiles, struct profile *sum) {
    sum->duration_ns = 0;
    ARRAY_EACH (profile, *profiles) {
        if ((*profile)->time_ns > sum->time_ns)
            sum->time_ns = (*profile)->time_ns;
        if ((*profile)->duration_ns > sum->duration_ns)
            sum->duration_ns = (*profile)->duration_ns;
    }
}

// `key` has its '#' if the fact is a hidden one.
static void add_if_shared(const profile_list *profiles, const char *key, struct profile *sum) {
    const char *value = profile_fact(profiles->items[0], key);
    ARRAY_EACH (profile, *profiles)
        if (!value || strcmp(value, profile_fact(*profile, key) ?: "") != 0)
            return;
    profile_add_fact(sum, key, "%s", value);
}

// The sum counts as scanned only if every process was, and then as often as the least.
static void add_scan(const profile_list *profiles, struct profile *sum) {
    int64_t passes = INT64_MAX;
    ARRAY_EACH (profile, *profiles) {
        int64_t own = count_fact(*profile, FACT_SCAN_PASSES, 0);
        passes = own < passes ? own : passes;
    }
    if (passes)
        profile_add_fact(sum, FACT_SCAN_PASSES, "%" PRId64, passes);
    add_up(profiles, FACT_SCAN_OBJECTS, sum);
}

// Like a peak, a sum that has one in it has no allocated totals and no interval. It has no one
// moment.
static void add_peak(const profile_list *profiles, struct profile *sum) {
    ARRAY_EACH (profile, *profiles)
        if (profile_fact(*profile, FACT_PEAK))
            profile_add_fact_once(sum, FACT_PEAK, "each");
}

void service_add_facts(const profile_list *profiles, double inherited_bytes, struct profile *sum) {
    profile_add_fact(sum, FACT_PROCESSES, "%zu", profiles->count);
    add_members(profiles, sum);
    static const char *const SHARED[] = {FACT_REASON, "#" FACT_ENDING, "#" FACT_CLASSES_PAGE,
                                         "#" FACT_CLASSES_SPARE, "#" FACT_CLASSES_LARGE_IN_PAGES};
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        add_if_shared(profiles, SHARED[i], sum);
    add_times(profiles, sum);
    add_memory(profiles, sum);
    add_scan(profiles, sum);
    add_peak(profiles, sum);
    profile_add_fact(sum, "#" FACT_MEMORY_INHERITED, "%.0f", inherited_bytes);
}
