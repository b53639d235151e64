// The state of a recording, which its samplers share. Only this folder sees it.
#pragma once

#include "tools/record/cpu_events.h"
#include "tools/record/recorder.h"
#include "tools/record/subject.h"

struct recording {
    struct record_request request;
    uint64_t period_ns;
    code_file_list files;
    ARRAY(struct subject *) subjects; // that of request.pid is the first, also once it has ended
    struct time_sums sums;
    struct stack stack; // the one being walked

    struct cpu_events *events; // NULL if the kind needs none, or can do without
    uint64_t samples, lost_records, samples_without_labels;
    uint64_t started_ns, looked_ns, next_look_ns, next_tending_ns, ended_ns; // on the steady clock
    uint64_t looks, look_periods_ns; // the second is the sum of the mean pauses after them
    uint64_t started_real_ns;
    uint64_t used_ns; // of CPU time, up to `ended_ns`
    bool has_looked, has_other_processes;
    struct string_table warnings;
};

// The latest with this pid, or NULL.
struct subject *recording_find_subject(const struct recording *recording, pid_t pid);
struct subject *recording_add_subject(struct recording *recording, pid_t pid);
// Adds a process and its map, if it is new and the recording takes more than one.
void recording_take_in(struct recording *recording, pid_t pid);
// Does so with the subjects' descendants.
void recording_find_descendants(struct recording *recording);

// A key with all that says whose a sample is, and no stack or labels of the program's.
struct time_sums_key recording_bare_key(struct recording *recording, const struct subject *subject,
                                        const struct thread *thread);
// The same, with the labels that the thread had at a time on CLOCK_REALTIME.
struct time_sums_key recording_key(struct recording *recording, const struct subject *subject,
                                   const struct thread *thread, uint64_t time_ns);

// Gives the profile a warning, once.
__attribute__((format(printf, 2, 3))) void recording_warn(struct recording *recording,
                                                          const char *format, ...);
