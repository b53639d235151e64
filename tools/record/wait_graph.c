#include "tools/record/recording.h"

#include "dump/profile/time_profile.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_LINES = 50, NOBODY = -1 }; // the labels tell of the rest

// A thread waits for one other at most, so a walk from any of them ends, or enters a cycle.
struct waiter {
    const struct thread *thread;
    pid_t owner_id; // 0 if it waits for nobody, or for somebody unknown
    long owner;     // an index among the waiters, or NOBODY
    long walk;      // the first that reached it, counted from 1
    bool is_deadlocked;
};

struct graph {
    const struct subject *subject;
    struct waiter *waiters;
    struct profile *profile;
    size_t lines;
};

// Each owner was read before this, so threads that have still not run all waited at one moment.
static bool is_stuck(const struct thread *thread) {
    struct thread_times now;
    return !thread->wait.lock.has_timeout && thread_read_times(thread->times_file, &now) &&
           now.runs == thread->wait.runs;
}

static void find_owners(struct graph *graph) {
    const struct subject *subject = graph->subject;
    for (size_t i = 0; i < subject->threads.count; i++) {
        const struct thread *thread = subject->threads.items[i];
        struct waiter *waiter = &graph->waiters[i];
        *waiter = (struct waiter){.thread = thread, .owner = NOBODY};
        if (thread->wait.is_known && thread->wait.is_wanted)
            waiter->owner_id = lock_wait_owner(&thread->wait.lock, subject->memory);
        for (size_t other = 0; waiter->owner_id && other < subject->threads.count; other++)
            if (subject->threads.items[other]->inner_id == waiter->owner_id)
                waiter->owner = (long)other;
    }
}

// The caller frees the text.
static char *place_of(const struct thread *thread) {
    if (!thread->wait.function)
        return NULL;
    char *name = demangle_name(thread->wait.function, false),
         *text = format_text(" in %.200s", name);
    free(name);
    return text;
}

static void describe(struct graph *graph, const struct waiter *waiter) {
    if (graph->lines++ >= MOST_LINES)
        return;
    const struct thread *thread = waiter->thread;
    const struct thread *owner =
        waiter->owner == NOBODY ? NULL : graph->waiters[waiter->owner].thread;
    enum lock_kind kind = thread->wait.lock.kind;
    char other[96], *place = place_of(thread);
    if (owner == thread)
        snprintf(other, sizeof other, "itself");
    else if (owner)
        snprintf(other, sizeof other, "%s (%d)", owner->name, owner->id.thread);
    else
        snprintf(other, sizeof other, "thread %d, which has ended or is in another process",
                 waiter->owner_id);
    profile_add_fact(graph->profile, FACT_WAIT, "%s%s (%d) waits%s %s %s",
                     waiter->is_deadlocked ? "deadlock: " : "", thread->name, thread->id.thread,
                     place ? place : "",
                     kind == LOCK_JOIN    ? "to join"
                     : kind == LOCK_MUTEX ? "for a mutex held by"
                                          : "for a read-write lock held by",
                     other);
    free(place);
}

static void describe_cycle(struct graph *graph, struct waiter *first) {
    struct waiter *waiter = first;
    do {
        if (!is_stuck(waiter->thread))
            return;
    } while ((waiter = &graph->waiters[waiter->owner]) != first);
    do {
        waiter->is_deadlocked = true;
        describe(graph, waiter);
    } while ((waiter = &graph->waiters[waiter->owner]) != first);
}

static void describe_deadlocks(struct graph *graph) {
    for (long start = 0; start < (long)graph->subject->threads.count; start++) {
        long at = start;
        for (; at != NOBODY && !graph->waiters[at].walk; at = graph->waiters[at].owner)
            graph->waiters[at].walk = start + 1;
        if (at != NOBODY && graph->waiters[at].walk == start + 1)
            describe_cycle(graph, &graph->waiters[at]);
    }
}

void wait_graph_add_facts(const struct subject *subject, struct profile *profile) {
    size_t count = subject->threads.count;
    struct graph graph = {subject, calloc(count + 1, sizeof *graph.waiters), profile, 0};
    find_owners(&graph);
    describe_deadlocks(&graph);
    for (long i = 0; i < (long)count; i++) {
        const struct waiter *waiter = &graph.waiters[i];
        // One that is its own owner, and not stuck, has got the lock since.
        if (waiter->owner_id && !waiter->is_deadlocked && waiter->owner != i)
            describe(&graph, waiter);
    }
    if (graph.lines > MOST_LINES)
        profile_add_fact(profile, FACT_WAIT, "%zu more threads of process %d wait for others",
                         graph.lines - MOST_LINES, subject->pid);
    free(graph.waiters);
}
