// The state of a recording, which its samplers share. Only this folder sees it.
#pragma once

#include "tools/record/cpu_events.h"
#include "tools/record/recorder.h"
#include "tools/record/subject.h"
#include "tools/record/time_sums.h"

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

// cpu_sampler.c samples the threads that are on a processor.

// Puts perf events on every thread of every subject. On failure the recording has none.
bool cpu_sampler_start(struct recording *recording, struct failure *failure);

// Tallies what the kernel has written since the last call. It does nothing without events.
void cpu_sampler_drain(struct recording *recording);

// wait_sampler.c samples the threads that are blocked, through /proc. A blocked thread's stack
// stands still, so it can be read without stopping anything.

// Whether this user may read what is needed of the subject.
bool wait_sampler_check(const struct subject *subject, struct failure *failure);

// Looks at each thread once. Each look stands for `ns`.
void wait_sampler_look(struct recording *recording, uint64_t ns);

// Makes a profile of a recording, with Go's types. dump/profile/time_profile.h says what it holds.
struct profile *recording_build_profile(const struct recording *recording);

// Names the addresses of a recording. Gives a profile that has none the sums' mappings and
// locations. The locations keep their numbers. The file called `program` comes first among the
// mappings.
void time_sums_add_locations(const struct time_sums *sums, const char *program,
                             struct profile *profile);

// Says which thread waits for which, and finds the deadlocks among them.
// Adds a FACT_WAIT for each of the subject's threads that was found waiting for another.
void wait_graph_add_facts(const struct subject *subject, struct profile *profile);
