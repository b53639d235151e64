// Keeps track of the profiled processes in one family, on the whole machine or with a ledger in one
// folder, as they come and go. It holds their ledger files open, so that it can still read one
// whose process has ended.
#pragma once

#include "tools/agent/follow_target.h"
#include "tools/base/failure.h"
#include "tools/proc/process.h"

// One run of one program.
struct followed {
    uint64_t run;
    uint64_t began_ns;             // since 1970: when it started or was forked
    pid_t pid;                     // as this command sees it or, failing that, as the process does
    char name[280];                // "redis-server (pid 123)"
    struct process *process;       // NULL if only its file can be read
    int ledger_file;               // -1 if it has none
    const atomic_int *root_status; // the target's, if this is its root
    bool was_seen_running;
    bool is_retired;                 // it has ended, and the caller has no more use for it
    bool was_idle;                   // before the last scan, nothing had its ledger file mapped
    bool is_in_family, is_in_folder; // at the last scan
    void *notes;                     // whatever the caller keeps for this process
};

enum process_state { PROCESS_RUNNING, PROCESS_EXITED, PROCESS_KILLED };

struct follower {
    struct follow_target target;
    ARRAY(struct followed *)
    members; // the oldest first; the retired too, while their files are there
    // Descriptors to poll: a pidfd of the root, which stays readable once that has ended, and
    // inotify's for ledger files that come or go. Either may be -1.
    int root_exit, folder_events;
    uint64_t own_run;     // this command's, if it is profiled too
    size_t refused_count; // processes that the last scan was not allowed to read
    bool root_has_ended, has_warned;
};

// Scans once. The follower needs follower_end whatever the result.
bool follower_start(struct follower *follower, const struct follow_target *target,
                    struct failure *failure);
void follower_end(struct follower *follower);

// Adds the processes that are new, and forgets the retired.
void follower_scan(struct follower *follower);

// Whether all members are retired and no more can come.
bool follower_is_done(const struct follower *follower);

// PROCESS_KILLED covers crashes too. Only a ledger file can tell of it.
enum process_state followed_state(const struct followed *member);

// For PROCESS_KILLED: whether it may just as well have exited, by a raw system call as Go does.
bool followed_may_have_exited(const struct followed *member);

// Whether it has a ledger file that a later command could still find.
bool followed_has_named_file(const struct followed *member);

// Function names come demangled. Returns NULL on failure.
struct profile *followed_profile(const struct followed *member, struct failure *failure);

// Lets go of a process for good. The caller has freed its notes.
void followed_retire(struct followed *member);
