// Where `serve` gets its profiles: followed processes, a folder of dumps, or both.
// Between feed_enter and feed_leave a thread has it to itself; the rest is for that time only.
#pragma once

#include "tools/agent/follower.h"
#include "tools/agent/serve/cumulative.h"
#include "tools/agent/serve/history.h"
#include "tools/base/failure.h"
#include "tools/source/catalog.h"

#include <pthread.h>

typedef ARRAY(uint32_t) stamp_list; // as in struct kept_moment

struct feed {
    pthread_mutex_t lock;
    uint64_t entered_cpu_ns; // the CPU time of the thread that has it, when it entered
    uint64_t rested_ns;      // the next job starts no sooner, on the steady clock
    struct follower follower;
    bool is_service;          // --all
    struct cumulative totals; // of the service
    struct catalog catalog;   // of the folder
    bool has_told_of_others;
    struct page_history history;
    uint64_t snapshot_ns;     // when the last snapshot was taken, on the steady clock
    int64_t snapshot_time_ns; // and the time that it gave
    stamp_list known_dumps;   // the folder's files at the last look, sorted
};

// The feed needs feed_end whatever the result.
bool feed_start(struct feed *feed, const struct follow_target *target, size_t history_limit,
                bool is_service, struct failure *failure);
void feed_end(struct feed *feed);

// However many clients ask, one job runs at a time, with a rest after it. That bounds what the
// server takes from the program's machine.
void feed_enter(struct feed *feed);
void feed_leave(struct feed *feed);

// Looks for news of processes.
void feed_scan(struct feed *feed);

// The process with this pid and state. For 0 that is the root, or else the oldest. NULL for none.
struct followed *feed_choose(const struct feed *feed, pid_t pid, enum process_state state);

// Whether it has dumps to serve. It brings the catalog up to date.
bool feed_has_dumps(struct feed *feed);

// Takes a profile of the followed processes over, for the history.
void feed_add_snapshot(struct feed *feed, struct profile *profile);

// Makes the history that of the folder's dumps or, if there are none, adds a snapshot unless the
// newest is younger than `fresh_ns`. Returns false if the history stays empty.
bool feed_update_history(struct feed *feed, uint64_t fresh_ns, struct failure *failure);

// Whether the process that feed_read would choose for the pid 0 is running.
bool feed_is_running(const struct feed *feed);
