// Processes that are watched together for a while, perhaps at another rate. More can join at any
// time, and one that ends or cannot be reached is dropped. The caller reads them at both ends.
#pragma once

#include "tools/proc/rate_control.h"

struct window_member {
    struct process *process;  // the caller's
    struct rate_window *rate; // NULL if it keeps its own
    bool is_dropped;
    struct failure failure; // why
};

// Set the first three, and zero the rest.
struct window {
    uint64_t duration_ns, rate;
    bool has_rate;
    ARRAY(struct window_member) members; // in the order of joining
    size_t dropped_count;
    uint64_t end_ns; // 0 until the first wait
};

// The result lasts until the next call. It has been dropped already if its rate could not be set.
struct window_member *window_join(struct window *window, struct process *process);

// The caller has worded the member's failure.
void window_drop(struct window *window, struct window_member *member);

// Keeps the rates in force, and returns how long to wait before calling again, or 0 at the end.
uint64_t window_next_wait_ns(struct window *window);

// Puts each process's own rate back.
void window_end(struct window *window);
