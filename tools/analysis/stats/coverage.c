#include "tools/analysis/stats/coverage.h"

#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/base/human.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// The account's own errors are about this large, so no share of less growth is given.
#define LEAST_GROWTH_BYTES ((double)MIB)

// By the keys of the account's lines. Any other line is PLACE_UNKNOWN.
static const struct {
    const char *key;
    enum place place;
} LINE_PLACES[] = {
    {"live", PLACE_LIVE},
    {"untouched", PLACE_LIVE},
    {"rounding", PLACE_ALLOCATOR},
    {"slab_free", PLACE_ALLOCATOR},
    {"python_pools", PLACE_ALLOCATOR},
    {"thread_caches", PLACE_ALLOCATOR},
    {"unreturned", PLACE_ALLOCATOR},
    {"metadata", PLACE_ALLOCATOR},
    {"mappings", PLACE_ANONYMOUS},
    {"other_anonymous", PLACE_ANONYMOUS},
    {"files", PLACE_FILES},
    {"shared", PLACE_FILES},
    {"stacks", PLACE_STACKS},
    {"heaptally", PLACE_PROFILER},
};

static const struct {
    const char *where, *next_step;
    bool is_mapped; // the profile's mapped_resident shows it, if it has that type
} ADVICE[PLACE_COUNT] = {
    [PLACE_ALLOCATOR] = {"is the allocator's padding and free space", "see `heaptally info`",
                         false},
    [PLACE_ANONYMOUS] = {"never came from malloc", "see `heaptally info`", true},
    [PLACE_FILES] = {"is mapped files or shared memory", "see `heaptally info`", true},
    [PLACE_STACKS] = {"is threads' stacks", "count the process's threads", false},
    [PLACE_PROFILER] = {"is heaptally's own", "a coarser rate takes less", false},
    [PLACE_UNKNOWN] = {"could not be placed", "see `heaptally info`", true},
};

static enum place place_of(const char *key) {
    for (size_t i = 0; i < COUNT_OF(LINE_PLACES); i++)
        if (strcmp(key, LINE_PLACES[i].key) == 0)
            return LINE_PLACES[i].place;
    return PLACE_UNKNOWN;
}

static bool leaves_python_out(const struct profile *profile) {
    const char *pools = profile_fact(profile, FACT_PYTHON_POOLS);
    return pools && strcmp(pools, POOLS_OFF) == 0;
}

struct residence residence_of(const struct profile *profile) {
    struct memory_account account;
    if (!memory_account_of(profile, &account) || !account.total_is_rss)
        return (struct residence){0};
    struct residence residence = {.is_known = true,
                                  .leaves_python_out = leaves_python_out(profile),
                                  .is_sum = count_fact(profile, FACT_PROCESSES, 0) > 1,
                                  .has_mappings = find_type(profile, "mapped_resident") != NO_TYPE};
    residence.was_attached = profile_fact(profile, FACT_ATTACHED);
    for (size_t i = 0; i < account.line_count; i++)
        residence.bytes[place_of(account.lines[i].key)] += (double)account.lines[i].bytes;
    // The account goes by jemalloc's count of live bytes, which includes what no sample shows.
    if (misses_allocations(profile)) {
        struct measure live = measure_of(profile, HEAP_INUSE_SPACE);
        double unseen = fmax(0, residence.bytes[PLACE_LIVE] - (double)estimate_total(&live).amount);
        residence.bytes[PLACE_LIVE] -= unseen;
        residence.bytes[PLACE_UNKNOWN] += unseen;
    }
    return residence;
}

static double total_of(const struct residence *residence) {
    double total = 0;
    for (int place = 0; place < PLACE_COUNT; place++)
        total += residence->bytes[place];
    return total;
}

static void warn_if_mostly_elsewhere(const struct residence *residence, struct coverage *coverage) {
    double elsewhere = coverage->resident_bytes - fmax(0, coverage->explained_bytes);
    if (elsewhere < NOTABLE_BYTES || elsewhere <= coverage->resident_bytes / 2)
        return;
    int largest = PLACE_ALLOCATOR;
    for (int place = PLACE_ALLOCATOR; place < PLACE_COUNT; place++)
        if (residence->bytes[place] > residence->bytes[largest])
            largest = place;
    bool may_be_python_objects =
        residence->leaves_python_out && (largest == PLACE_ANONYMOUS || largest == PLACE_UNKNOWN);
    snprintf(coverage->warning, sizeof coverage->warning,
             "most of %s is not in this profile. The largest part, %s, %s: %s%s",
             coverage->is_growth ? "the growth of RSS" : "RSS",
             human_bytes(residence->bytes[largest]).text, ADVICE[largest].where,
             ADVICE[largest].is_mapped && residence->has_mappings
                 ? "`--type mapped_resident` shows who mapped it"
                 : ADVICE[largest].next_step,
             may_be_python_objects ? ". HEAPTALLY_PYTHON=0 leaves Python's small objects out" : "");
}

// `residence` may hold changes.
static struct coverage describe(const struct residence *residence, bool is_growth) {
    struct coverage coverage = {.is_known = true,
                                .is_growth = is_growth,
                                .resident_bytes = total_of(residence),
                                .explained_bytes = residence->bytes[PLACE_LIVE]};
    double total = coverage.resident_bytes;
    double percent = total > 0 ? 100 * fmin(1, fmax(0, coverage.explained_bytes / total)) : 0;
    if (is_growth && total < LEAST_GROWTH_BYTES)
        snprintf(coverage.sentence, sizeof coverage.sentence, "RSS changed by %s.",
                 human_change(total, "bytes").text);
    else
        snprintf(coverage.sentence, sizeof coverage.sentence,
                 "RSS %s %s, of which the live heap explains %.0f%%%s.",
                 is_growth ? "grew by" : "is", human_bytes(total).text, percent,
                 residence->is_sum ? " (both count what is shared for each process)" : "");
    if (is_growth || !residence->was_attached)
        warn_if_mostly_elsewhere(residence, &coverage);
    return coverage;
}

struct coverage coverage_of(const struct residence *residence) {
    return residence->is_known ? describe(residence, false) : (struct coverage){0};
}

struct coverage coverage_between(const struct residence *before, const struct residence *after) {
    if (!before->is_known || !after->is_known)
        return (struct coverage){0};
    struct residence change = *after;
    for (int place = 0; place < PLACE_COUNT; place++)
        change.bytes[place] -= before->bytes[place];
    return describe(&change, true);
}

struct coverage coverage_of_series(const struct residence *first, const struct residence *last) {
    struct coverage growth = coverage_between(first, last);
    return growth.resident_bytes >= NOTABLE_BYTES ? growth : coverage_of(last);
}
