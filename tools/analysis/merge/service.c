#include "tools/analysis/merge/service.h"

#include "dump/memory/resident.h"
#include "dump/profile/kinds.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/memory.h"
#include "tools/base/stable_hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct service_sum {
    enum process_labels labels;
    struct merger *merger;
    struct inheritance inheritance;
    ARRAY(struct member) members; // with their times since 1970, and copies of their programs
    char *oldest_run;
    int64_t started_ns; // when the oldest heap began, since 1970: the zero of the service's clock
    int64_t time_ns, duration_ns; // of the latest dump, and of the longest window
    double inherited_bytes;
    bool expects_one, lacks_a_run, has_failed;
};

// A sample that has a label of that name keeps its own.
static void label_every_sample(struct profile *profile, const struct profile_label *labels,
                               size_t count) {
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_span old = profile->samples.items[sample].labels;
        struct profile_span longer = {.first = profile->labels.count};
        for (size_t i = 0; i < old.count + count; i++) {
            bool is_old = i < old.count;
            struct profile_label label =
                is_old ? profile->labels.items[old.first + i] : labels[i - old.count];
            const struct profile_label *own = profile_find_label(profile, sample, label.key);
            if (is_old || !own || !own->text != !label.text)
                longer.count += profile_add_labels(profile, &label, 1).count;
        }
        profile->samples.items[sample].labels = longer;
    }
}

// Returns how many it has put in `labels`.
static size_t text_labels_of(struct profile *profile, enum process_labels which,
                             struct profile_label labels[2]) {
    const char *pairs[][2] = {
        {LABEL_PROGRAM, profile_fact(profile, FACT_PROGRAM)},
        {LABEL_PID, which == WITH_PID ? profile_fact(profile, FACT_PID) : NULL},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][1] && *pairs[i][1])
            labels[count++] = (struct profile_label){.key = profile_intern(profile, pairs[i][0]),
                                                     .text = profile_intern(profile, pairs[i][1])};
    return count;
}

void label_with_process(struct profile *profile, enum process_labels labels) {
    struct profile_label added[2];
    label_every_sample(profile, added, text_labels_of(profile, labels, added));
}

static void label_as_member(struct profile *profile, enum process_labels labels, size_t number) {
    struct profile_label added[3] = {{.key = profile_intern(profile, LABEL_MEMBER),
                                      .unit = profile_intern(profile, "count"),
                                      .number = (int64_t)number}};
    label_every_sample(profile, added, 1 + text_labels_of(profile, labels, added + 1));
}

static void move_births(struct profile *profile, int64_t offset_ns) {
    profile_text born = profile_find_string(profile, LABEL_BORN);
    ARRAY_EACH (label, profile->labels)
        if (label->key == born && !label->text &&
            __builtin_add_overflow(label->number, offset_ns, &label->number))
            label->number = INT64_MAX;
}

static int64_t live_bytes_of(const struct profile *profile) {
    size_t type = find_type(profile, KINDS[HEAP_INUSE_SPACE].name);
    int64_t bytes = 0;
    for (size_t sample = 0; type != NO_TYPE && sample < profile->samples.count; sample++)
        bytes += profile_values(profile, sample)[type].amount;
    return bytes;
}

// A file may state anything, and sums of its figures must not overflow.
static int64_t bounded_fact(const struct profile *profile, const char *key) {
    int64_t value = count_fact(profile, key, 0);
    return value < INT64_MAX / 4 ? value : 0;
}

static struct member member_of(const struct profile *profile, int64_t started_ns) {
    int64_t forked_ns = bounded_fact(profile, FACT_FORKED),
            uptime_ns = bounded_fact(profile, FACT_UPTIME);
    return (struct member){
        .run = strtoull(profile_fact(profile, FACT_RUN) ?: "", NULL, 16),
        .pid = bounded_fact(profile, FACT_PID),
        .began_ns = started_ns + forked_ns,
        .uptime_ns = started_ns + MAX(uptime_ns, forked_ns),
        .resident_bytes = bounded_fact(profile, FACT_MEMORY_ANONYMOUS) +
                          bounded_fact(profile, FACT_MEMORY_FILES) +
                          bounded_fact(profile, FACT_MEMORY_SHARED),
        .rate_bytes = count_fact(profile, FACT_COARSEST_RATE, profile->period),
        .is_ending = is_ending(profile),
        .was_attached = profile_fact(profile, FACT_ATTACHED),
        .growth_bytes = growth_since_attach(profile),
        .program = strdup(profile_fact(profile, FACT_PROGRAM) ?: ""),
    };
}

struct service_sum *service_sum_new(enum process_labels labels) {
    struct service_sum *sum = malloc(sizeof *sum);
    *sum = (struct service_sum){.labels = labels, .merger = merger_new_for_service()};
    return sum;
}

void service_sum_expect_one(struct service_sum *sum) {
    sum->expects_one = true;
}

bool service_sum_add(struct service_sum *sum, struct profile *profile, struct failure *failure) {
    int64_t live_bytes = live_bytes_of(profile),
            started_ns = bounded_fact(profile, FACT_STARTED) ?: sum->started_ns;
    if (!sum->expects_one)
        inheritance_count_once(&sum->inheritance, profile);
    sum->inherited_bytes += (double)(live_bytes - live_bytes_of(profile));
    move_births(profile, started_ns);
    label_as_member(profile, sum->labels, sum->members.count);
    if (!sum->members.count)
        sum->oldest_run = strdup(profile_fact(profile, FACT_RUN) ?: "");
    *APPEND(sum->members) = member_of(profile, started_ns);
    sum->started_ns = sum->started_ns ? MIN(sum->started_ns, started_ns) : started_ns;
    sum->time_ns = MAX(sum->time_ns, profile->time_ns);
    sum->duration_ns = MAX(sum->duration_ns, profile->duration_ns);
    sum->lacks_a_run |= !sole_fact(profile, FACT_RUN) || !sole_fact(profile, FACT_UPTIME);
    struct failure cause;
    if (!merger_add(sum->merger, profile, &cause))
        sum->has_failed = !fail(failure, "the processes cannot be summed: %s", cause.text);
    profile_free(profile);
    return !sum->has_failed;
}

// Two sums with the same oldest process and the same clock can be paired, whoever else has come or
// gone: a sample that is in both has the same birth in both.
static void add_members(struct service_sum *sum, struct profile *profile) {
    int64_t uptime_ns = 0;
    profile_add_fact(profile, FACT_PROCESSES, "%zu", sum->members.count);
    ARRAY_EACH (member, sum->members) {
        member->began_ns = MAX(0, member->began_ns - sum->started_ns);
        member->uptime_ns = MAX(0, member->uptime_ns - sum->started_ns);
        member_add(profile, member);
        uptime_ns = MAX(uptime_ns, member->uptime_ns);
    }
    if (sum->lacks_a_run)
        return;
    profile_add_fact(profile, FACT_RUN, "%016" PRIx64,
                     stable_hash_text(sum->started_ns, sum->oldest_run));
    profile_add_fact(profile, "#" FACT_STARTED, "%" PRId64, sum->started_ns);
    profile_add_fact(profile, "#" FACT_UPTIME, "%" PRId64, uptime_ns);
}

struct profile *service_sum_end(struct service_sum *sum) {
    struct profile *profile = merger_end(sum->merger);
    if (sum->members.count && !sum->has_failed) {
        move_births(profile, -sum->started_ns);
        add_members(sum, profile);
        profile->time_ns = sum->time_ns;
        profile->duration_ns = sum->duration_ns;
        profile_add_fact(profile, "#" FACT_MEMORY_INHERITED, "%.0f", sum->inherited_bytes);
    } else {
        profile_free(profile);
        profile = NULL;
    }
    ARRAY_EACH (member, sum->members)
        free((char *)member->program);
    inheritance_end(&sum->inheritance);
    free(sum->members.items);
    free(sum->oldest_run);
    free(sum);
    return profile;
}
