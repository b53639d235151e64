#include "tools/record/recording.h"

#include "dump/base/label_list.h"
#include "dump/profile/kinds.h"
#include "dump/profile/time_profile.h"
#include "tools/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

// The last samples of a process can never be given their labels, so a few such go unmentioned.
enum { SAMPLES_FOR_EACH_UNLABELLED = 50, FEW_SAMPLES = 3 };

static const struct {
    const char *count_type, *time_type, *period_type;
} TYPES[] = {
    [RECORD_CPU] = {"samples", "cpu", "cpu"},
    [RECORD_WALL] = {"samples", "wall", "wall"},
    [RECORD_THREADS] = {"goroutine", NULL, "goroutine"},
    [RECORD_CONTENTION] = {"contentions", "delay", "contentions"},
};

typedef ARRAY(struct profile_label) label_array;

static void describe(const struct recording *recording, struct profile *profile) {
    enum record_kind kind = recording->request.kind;
    const struct kind *period = kind_named(TYPES[kind].period_type);
    profile_add_kind(profile, kind_named(TYPES[kind].count_type));
    if (TYPES[kind].time_type)
        profile_add_kind(profile, kind_named(TYPES[kind].time_type));
    profile->period_type = (struct profile_type){profile_intern(profile, period->name),
                                                 profile_intern(profile, period->unit)};
    profile->period = period->sampling == SAMPLING_BY_TIME ? (int64_t)recording->period_ns : 1;
    profile->time_ns = (int64_t)recording->started_real_ns;
    if (kind == RECORD_THREADS)
        return;
    uint64_t look_period_ns = recording->looks ? recording->look_periods_ns / recording->looks : 0;
    bool is_spaced_out = look_period_ns > recording->period_ns + recording->period_ns / 10;
    profile->duration_ns = (int64_t)(recording->ended_ns - recording->started_ns);
    profile_add_fact(profile, "#" FACT_FINEST_RATE, "%" PRIu64, recording->period_ns);
    profile_add_fact(profile, "#" FACT_COARSEST_RATE, "%" PRIu64,
                     is_spaced_out ? look_period_ns : recording->period_ns);
}

static uint64_t unexplained_ns(const struct recording *recording) {
    uint64_t sampled_ns = recording->samples * recording->period_ns;
    return recording->used_ns > sampled_ns ? recording->used_ns - sampled_ns : 0;
}

static void add_warnings(const struct recording *recording, struct profile *profile) {
    for (uint32_t i = 1; i < string_table_count(&recording->warnings); i++)
        profile_add_fact(profile, FACT_WARNING, "%s", string_table_get(&recording->warnings, i));
    if (recording->events && !cpu_events_see_kernel(recording->events))
        profile_add_fact(profile, FACT_WARNING,
                         "time in the kernel was not sampled; that needs "
                         "kernel.perf_event_paranoid at 1 or less, or sudo or CAP_PERFMON");
    else if (recording->request.kind == RECORD_CPU && !recording->lost_records &&
             unexplained_ns(recording) >
                 recording->used_ns / 5 + FEW_SAMPLES * recording->period_ns)
        profile_add_fact(profile, FACT_WARNING,
                         "much CPU time has no samples: a thread or process gets none until it has "
                         "run for a whole period; try a higher --frequency");
    if (recording->lost_records)
        profile_add_fact(profile, FACT_WARNING,
                         "%" PRIu64 " samples were lost, as heaptally could not keep up; try a "
                         "lower --frequency",
                         recording->lost_records);
    uint64_t unlabelled = recording->samples_without_labels;
    if (unlabelled > FEW_SAMPLES && unlabelled * SAMPLES_FOR_EACH_UNLABELLED > recording->samples)
        profile_add_fact(profile, FACT_WARNING,
                         "%" PRIu64 " of %" PRIu64 " samples lack the program's labels, which had "
                         "changed too often, or ended with their process, before they were read",
                         unlabelled, recording->samples);
    if (recording->sums.has_dropped_labels)
        profile_add_fact(profile, FACT_WARNING,
                         "there were too many different labels, and later ones were dropped");
    if (recording->has_other_processes && !recording->request.takes_descendants)
        profile_add_fact(profile, FACT_WARNING,
                         "its child processes were not recorded; --all takes them in");
    ARRAY_EACH (file, recording->files)
        if ((*file)->was_sought && !(*file)->object.elf && strstr((*file)->path, ".so"))
            profile_add_fact(profile, FACT_WARNING,
                             "%s could not be opened, so it has no names and may cut stacks",
                             (*file)->path);
}

static void add_facts(const struct recording *recording, struct profile *profile) {
    struct utsname system;
    if (!recording->request.is_of_service || !recording->has_other_processes) {
        profile_add_fact(profile, FACT_PROGRAM, "%s", recording->subjects.items[0]->program);
        profile_add_fact(profile, FACT_PID, "%d", recording->request.pid);
    }
    profile_add_fact(profile, FACT_REASON, REASON_RECORD);
    if (uname(&system) == 0)
        profile_add_fact(profile, "#" FACT_HOST, "%s", system.nodename);
    profile_add_fact(profile, "#" FACT_SAMPLES_TAKEN, "%" PRIu64, recording->samples);
    if (recording->request.kind == RECORD_CPU) {
        profile_add_fact(profile, "#" FACT_CPU_USED, "%" PRIu64, recording->used_ns);
        profile_add_fact(profile, "#" FACT_CPU_UNEXPLAINED, "%" PRIu64, unexplained_ns(recording));
    }
    if (recording->request.kind == RECORD_THREADS)
        ARRAY_EACH (subject, recording->subjects)
            wait_graph_add_facts(*subject, profile);
    add_warnings(recording, profile);
}

// A later value for a key replaces an earlier one, and an empty one only hides it.
static void set_label(struct profile *profile, label_array *labels, const char *key,
                      const char *value) {
    struct profile_label label = {profile_intern(profile, key), profile_intern(profile, value), 0,
                                  0};
    size_t kept = 0;
    ARRAY_EACH (old, *labels)
        if (old->key != label.key)
            labels->items[kept++] = *old;
    labels->count = kept;
    if (*value)
        *APPEND(*labels) = label;
}

// The program's own labels come last, and so win over ours.
static struct profile_span add_labels(const struct time_sums *sums, const struct time_sums_key *key,
                                      struct profile *profile) {
    const struct {
        const char *key;
        uint32_t text;
    } ours[] = {{LABEL_THREAD, key->thread}, {LABEL_STATE, key->state},
                {LABEL_MODE, key->mode},     {LABEL_LOCK, key->lock},
                {LABEL_OWNER, key->owner},   {FACT_PROGRAM, key->program}};
    label_array labels = {0};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (ours[i].text)
            set_label(profile, &labels, ours[i].key, string_table_get(&sums->texts, ours[i].text));
    if (key->pid) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", key->pid);
        set_label(profile, &labels, FACT_PID, pid);
    }
    for (const char *label = key_table_get(&sums->label_lists, key->labels); *label;
         label = label_next(label))
        set_label(profile, &labels, label, label_value(label));
    struct profile_span span = profile_add_labels(profile, labels.items, labels.count);
    free(labels.items);
    return span;
}

static void add_samples(const struct time_sums *sums, struct profile *profile) {
    bool counts_are_sampled = kind_of(profile, 0).sampling == SAMPLING_BY_TIME;
    for (uint32_t row = 0; row < sums->sums.count; row++) {
        const struct time_sums_key *key = key_table_get(&sums->rows, row);
        const struct time_sums_sum *sum = &sums->sums.items[row];
        struct profile_sample sample = {
            profile_add_frames(profile, key_table_get(&sums->stacks, key->stack),
                               key_table_size(&sums->stacks, key->stack) / sizeof(uint32_t)),
            add_labels(sums, key, profile)};
        struct profile_value values[] = {
            {(int64_t)sum->count, counts_are_sampled ? (double)sum->count : 0},
            {(int64_t)sum->ns, sum->ns_variance}};
        profile_add_sample(profile, sample, values);
    }
}

struct profile *recording_build_profile(const struct recording *recording) {
    struct profile *profile = profile_new();
    describe(recording, profile);
    add_facts(recording, profile);
    time_sums_add_locations(&recording->sums, recording->subjects.items[0]->executable, profile);
    add_samples(&recording->sums, profile);
    return profile;
}
