// The kernel's side of a CPU profile: perf events on threads, and the rings that they write to.
//
// The program gets no signal and runs no code. An event passes to the threads that its thread
// starts, which needs one event for each processor, and it ends with its descriptor.
#pragma once

#include "tools/base/failure.h"
#include "tools/record/cpu_record.h"

struct cpu_event_settings {
    uint64_t period_ns;
    bool follows_forks;
    bool waits_for_exec;
};

struct cpu_events;

// Returns NULL on failure. If the kernel refuses, the cause is CAUSE_REFUSED, and the text says
// what would make it agree.
struct cpu_events *cpu_events_new(struct cpu_event_settings settings, struct failure *failure);
void cpu_events_free(struct cpu_events *events); // accepts NULL

// It is no failure if the thread has ended.
bool cpu_events_attach(struct cpu_events *events, struct thread_id id, struct failure *failure);

// One for each ring, to poll. Each becomes readable when there is a record.
size_t cpu_events_ring_count(const struct cpu_events *events);
int cpu_events_ring_file(const struct cpu_events *events, size_t ring);

// The first notes what has been written so far. The second takes those records in order of time.
void cpu_events_look(struct cpu_events *events);
bool cpu_events_next(struct cpu_events *events, struct cpu_record *record);

// All the CPU time of the threads that have had the events, sampled or not.
uint64_t cpu_events_used_ns(const struct cpu_events *events);
// False if the kernel takes no samples while a thread is in a system call or a fault.
bool cpu_events_see_kernel(const struct cpu_events *events);
