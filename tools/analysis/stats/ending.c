#include "tools/analysis/stats/ending.h"

#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/stable_hash.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// A change in the whole heap counts if it is this many standard deviations of the sampling, and
// also this share of the heap, which is more than the work in flight of an exact profile.
#define REAL_CHANGE_Z 3
#define REAL_CHANGE_SHARE 0.02

// A shutdown may pause, or go on after the heap has gone. But a program that works on for more than
// this share of its life after a fall was not ending then.
#define LONGEST_SHUTDOWN_SHARE 0.1

static bool has_reason(const struct profile *profile, const char *wanted) {
    const char *reason = sole_fact(profile, FACT_REASON);
    return reason && strcmp(reason, wanted) == 0;
}

bool is_ending(const struct profile *profile) {
    // At a fatal signal the heap is still whole. Older dumps give only their reason.
    const char *ending = profile_fact(profile, FACT_ENDING);
    return !profile_fact(profile, FACT_PEAK) &&
           (ending ? strcmp(ending, FACT_ENDING_EXIT) == 0 : has_reason(profile, "exit"));
}

bool has_ending_process(const struct profile *profile) {
    struct member member;
    for (size_t position = 0; member_next(profile, &position, &member);)
        if (member.is_ending)
            return true;
    return is_ending(profile);
}

struct dump_moment moment_of(const struct profile *profile) {
    const char *run = sole_fact(profile, FACT_RUN);
    size_t live_type = find_type(profile, "inuse_space");
    size_t allocated_type = find_type(profile, "alloc_space");
    if (!run || !sole_fact(profile, FACT_UPTIME) || profile->duration_ns != 0 ||
        live_type == NO_TYPE || allocated_type == NO_TYPE)
        return (struct dump_moment){0};
    struct measure live = measure_of(profile, live_type);
    struct measure allocated = measure_of(profile, allocated_type);
    return (struct dump_moment){
        .run = stable_hash_text(0, run) | 1,
        .uptime_ns = (double)count_fact(profile, FACT_UPTIME, 0),
        .live_bytes = (double)estimate_total(&live).amount,
        .allocated_bytes = (double)estimate_total(&allocated).amount,
        .rate_bytes = live.rate,
        .is_ending = is_ending(profile),
        .is_by_call = has_reason(profile, "call"),
    };
}

// The change in the live heap, or 0 if it could be noise. Only what came or went adds noise.
static double real_change(const struct dump_moment *from, const struct dump_moment *to) {
    double change = to->live_bytes - from->live_bytes;
    double came = fmin(fmax(0, to->allocated_bytes - from->allocated_bytes), to->live_bytes);
    double deviation = sqrt(fmax(0, 2 * came - change) * to->rate_bytes);
    double least = fmax(REAL_CHANGE_Z * deviation, REAL_CHANGE_SHARE * from->live_bytes);
    return fabs(change) > least ? change : 0;
}

static int by_run_and_time(const void *left, const void *right) {
    const struct dump_moment *a = *(struct dump_moment *const *)left,
                             *b = *(struct dump_moment *const *)right;
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    return (a->uptime_ns > b->uptime_ns) - (a->uptime_ns < b->uptime_ns);
}

// How many of one run's dumps, which are in order, came before it began to end. A fall that lasts
// for half of the dumps is the program's work and not its end.
static size_t count_before_ending(struct dump_moment *const *run, size_t count, size_t least_kept) {
    size_t kept = 0;
    while (kept < count && !run[kept]->is_ending)
        kept++;
    if (kept == count || kept < least_kept)
        return count;
    size_t fewest = least_kept > (kept + 1) / 2 ? least_kept : (kept + 1) / 2;
    double shutdown_ns = (1 - LONGEST_SHUTDOWN_SHARE) * run[kept]->uptime_ns;
    for (size_t i = kept - 1; i >= fewest && !run[i]->is_by_call; i--) {
        double change = real_change(run[i - 1], run[i]);
        if (change > 0 || (change == 0 && run[i]->uptime_ns < shutdown_ns))
            break;
        if (change < 0)
            kept = i;
    }
    return kept;
}

static char *describe_left_out(size_t count, double later_growth) {
    char growth[160] = "";
    if (later_growth > 0)
        snprintf(growth, sizeof growth,
                 " The heap grew by another %s before exit; name that dump to see where.",
                 human_bytes(later_growth).text);
    return format_text("This goes by the last dump from before the program began to end. It "
                       "leaves out %zu taken at exit or while the heap was torn down.%s",
                       count, growth);
}

char *leave_out_endings(struct dump_moment *moments, size_t count, size_t least_kept) {
    struct dump_moment **order = calloc(count + 1, sizeof(struct dump_moment *));
    for (size_t i = 0; i < count; i++)
        order[i] = &moments[i];
    qsort(order, count, sizeof(struct dump_moment *), by_run_and_time);
    size_t left_out = 0;
    double later_growth = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order[end]->run == order[first]->run)
            end++;
        size_t cut = first + count_before_ending(order + first, end - first, least_kept);
        for (size_t i = cut; i < end; i++)
            order[i]->is_left_out = true;
        left_out += end - cut;
        if (cut < end)
            later_growth += fmax(0, real_change(order[cut - 1], order[end - 1]));
    }
    free(order);
    return left_out ? describe_left_out(left_out, later_growth) : NULL;
}
