// What has been pushed for each run, kept in files so that a new agent counts nothing again.
#pragma once

#include "tools/agent/sites.h"

#include <limits.h>

struct pushed {
    baseline totals;
    int64_t time_ns; // of the last push; 0 before the first
    bool is_final;   // the process was killed, and the heap that it left has been pushed
};

// A zeroed one keeps nothing.
struct push_state {
    char folder[PATH_MAX - 64];
    uint32_t store; // see store_client_identity
    int claims;     // a file with a lock on one byte for each run that an agent pushes
    bool has_warned;
};

// Makes the folder, which is the user's usual one if `folder` is NULL, and removes files that have
// long been idle. On false, errno says why, and `state->folder` says where.
bool push_state_open(struct push_state *state, const char *folder, uint32_t store);
void push_state_close(struct push_state *state);

// Two agents that pushed one run to one store would count it twice. False if another has the claim,
// which lasts until it is released or its agent ends.
bool push_state_claim(const struct push_state *state, uint64_t run);
void push_state_release(const struct push_state *state, uint64_t run);

enum state_found { STATE_NONE, STATE_LOADED, STATE_UNREADABLE };
enum state_found push_state_load(const struct push_state *state, uint64_t run,
                                 struct pushed *pushed);
// Prints the first failure.
void push_state_save(struct push_state *state, uint64_t run, const struct pushed *pushed);
void push_state_remove(const struct push_state *state, uint64_t run);
