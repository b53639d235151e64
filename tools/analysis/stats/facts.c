#include "tools/analysis/stats/facts.h"

#include "dump/base/units.h"
#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"

#include <math.h>
#include <string.h>

const char *sole_fact(const struct profile *profile, const char *key) {
    size_t position = 0;
    const char *value = profile_next_fact(profile, key, &position);
    return profile_next_fact(profile, key, &position) ? NULL : value;
}

bool is_merged_by_pprof(const struct profile *profile) {
    return profile_fact(profile, FACT_UPTIME) && !sole_fact(profile, FACT_UPTIME);
}

bool misses_allocations(const struct profile *profile) {
    return profile_fact(profile, FACT_UNSAMPLED) ||
           count_fact(profile, FACT_SAMPLES_DROPPED, 0) > 0;
}

double growth_since_attach(const struct profile *profile) {
    return number_fact(profile, FACT_MEMORY_ANONYMOUS) + number_fact(profile, FACT_MEMORY_SWAPPED) -
           number_fact(profile, FACT_LEDGER_BYTES) - number_fact(profile, FACT_ATTACHED);
}

// Released dumps have no fact for this, only the words.
bool says_nothing_was_sampled(const char *warning) {
    static const char WORDS[] = "nothing was sampled";
    return strncmp(warning, WORDS, strlen(WORDS)) == 0;
}

int64_t count_fact(const struct profile *profile, const char *key, int64_t absent) {
    const char *text = profile_fact(profile, key);
    uint64_t count;
    return text && parse_count(text, &count) && count <= INT64_MAX ? (int64_t)count : absent;
}

double number_fact(const struct profile *profile, const char *key) {
    int64_t count = count_fact(profile, key, -1);
    return count < 0 ? NAN : (double)count;
}
