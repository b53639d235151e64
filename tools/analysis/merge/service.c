#include "tools/analysis/merge/service.h"

#include "dump/profile/kinds.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/merge/service_facts.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/memory.h"

#include <stdlib.h>

void profile_list_end(profile_list *profiles) {
    ARRAY_EACH (profile, *profiles)
        profile_free(*profile);
    free(profiles->items);
    *profiles = (profile_list){0};
}

bool profile_list_add(profile_list *profiles, struct profile *profile) {
    struct profile **entry = APPEND(*profiles);
    if (entry)
        *entry = profile;
    else
        profile_free(profile);
    return entry;
}

// Two forks within one tick of the clock go by their pids.
static int oldest_first(const void *left, const void *right) {
    const struct profile *a = *(struct profile *const *)left, *b = *(struct profile *const *)right;
    const int64_t of_a[] = {process_began_ns(a), count_fact(a, FACT_PID, 0)};
    const int64_t of_b[] = {process_began_ns(b), count_fact(b, FACT_PID, 0)};
    size_t i = of_a[0] == of_b[0];
    return (of_a[i] > of_b[i]) - (of_a[i] < of_b[i]);
}

void sort_oldest_first(profile_list *profiles) {
    if (profiles->count)
        qsort(profiles->items, profiles->count, sizeof(struct profile *), oldest_first);
}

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

// Returns NULL, or why it has failed.
static const char *add_all(struct merger *merger, const profile_list *profiles,
                           enum process_labels labels, double *inherited_bytes) {
    struct inheritance inheritance = {0};
    int64_t started_ns = service_started_ns(profiles);
    const char *problem = NULL;
    for (size_t i = 0; !problem && i < profiles->count; i++) {
        struct profile *profile = profiles->items[i];
        int64_t live_bytes = live_bytes_of(profile);
        profile->out_of_memory |= !inheritance_count_once(&inheritance, profile);
        *inherited_bytes += (double)(live_bytes - live_bytes_of(profile));
        move_births(profile, service_clock_offset_ns(started_ns, profile));
        label_as_member(profile, labels, i);
        problem = profile->out_of_memory ? "out of memory" : merger_add(merger, profile);
    }
    inheritance_end(&inheritance);
    return problem;
}

struct profile *service_sum(profile_list *profiles, enum process_labels labels,
                            struct failure *failure) {
    sort_oldest_first(profiles);
    struct merger *merger = merger_new_disjoint(KEEP_ALL_LABELS);
    double inherited_bytes = 0;
    const char *problem = merger ? add_all(merger, profiles, labels, &inherited_bytes) : NULL;
    struct profile *sum = merger ? merger_end(merger) : NULL;
    if (sum && !problem)
        service_add_facts(profiles, inherited_bytes, sum);
    profile_list_end(profiles);
    if (sum && !problem && !sum->out_of_memory)
        return sum;
    fail(failure, "the processes cannot be summed: %s", problem ?: "out of memory");
    profile_free(sum);
    return NULL;
}
