// Records where a process spends its time, from outside. docs/internals/time.md has the method.
// Nothing here prints or exits. One thread at a time may use a recording.
#pragma once

#include "dump/profile/profile.h"
#include "tools/agent/follower.h"
#include "tools/proc/process_list.h"
#include "tools/record/record_kind.h"

struct record_request {
    enum record_kind kind;
    pid_t pid;
    pid_list others;    // more processes, which are passed over if they have gone
    uint64_t frequency; // samples a second, of each thread
    bool takes_descendants;
    bool labels_pids, labels_programs; // samples get the label `pid`, or `program`
    bool is_of_service;  // once there are several processes, the profile names none as its own
    bool waits_for_exec; // the process is a child that is about to run the program
};

// Makes a followed process the request's own, or one of its others, if it runs and may be read.
void record_request_add(struct record_request *request, const struct followed *member);

struct recording;

// Returns NULL on failure. It raises this process's limit on open files.
struct recording *recording_start(const struct record_request *request, struct failure *failure);
void recording_free(struct recording *recording); // accepts NULL

enum recording_pause {
    RECORDING_TIME_IS_UP,
    RECORDING_WAS_STOPPED,
    RECORDING_IS_OVER, // its processes have ended, or a profile of threads is complete
};

// Takes samples for so long, or until `stop` is readable; that may be -1. Between two calls,
// samples pile up in the kernel, and are lost after a few tenths of a second.
enum recording_pause recording_run(struct recording *recording, uint64_t ns, int stop);

uint64_t recording_sample_count(const struct recording *recording);

// All that has been recorded so far, with names.
struct profile *recording_profile(struct recording *recording);
