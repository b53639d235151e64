#include "tools/proc/rate_control.h"

#include "dump/base/clock.h"

#include <stdlib.h>

#define LEASE_NS (2 * NS_PER_SECOND)
#define POLL_NS (50 * NS_PER_MS)

#define WRITE_FIELD(process, field, value, failure) \
    process_write_word(process, offsetof(struct ledger_header, field), value, failure)

struct rate_window {
    struct process *process; // a writable handle of the window's own, which holds the claim
    uint64_t rate;
    uint64_t end_ns; // as last written
};

bool rate_set(pid_t pid, uint64_t rate, uint64_t *previous, struct failure *failure) {
    struct ledger_header header;
    struct process *process = process_open_writable(pid, failure);
    bool is_set = process && process_header(process, &header, failure) &&
                  WRITE_FIELD(process, rate, rate, failure);
    if (is_set)
        *previous = header.rate;
    process_close(process);
    return is_set;
}

static bool fail_busy(const struct rate_window *window, struct failure *failure) {
    return fail_because(failure, CAUSE_BUSY,
                        "process %d: another heaptally has a rate window open on it; try again "
                        "when that has ended",
                        process_pid(window->process));
}

// A window's end is a moment in the ledger's header, its "lease", which the opener keeps moving on.
// process_claim keeps out other openers, but only those that share our /proc. One in another
// container can be told from one that has died only by its renewing the lease, so this waits to see
// which it is.
static bool outwait_lease(const struct rate_window *window, struct failure *failure) {
    struct ledger_header first, latest;
    if (!process_header(window->process, &first, failure))
        return false;
    for (uint64_t waited_ns = 0;
         waited_ns < LEASE_NS && clock_ns(CLOCK_REALTIME) < first.window_end_ns;
         waited_ns += POLL_NS) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        if (!process_header(window->process, &latest, failure))
            return false;
        if (latest.window_end_ns == 0)
            break;
        if (latest.window_end_ns != first.window_end_ns)
            return fail_busy(window, failure);
    }
    return true;
}

static bool extend_lease(struct rate_window *window, struct failure *failure) {
    window->end_ns = clock_ns(CLOCK_REALTIME) + LEASE_NS;
    return WRITE_FIELD(window->process, window_end_ns, window->end_ns, failure);
}

static bool take_lease(struct rate_window *window, struct process *process,
                       struct failure *failure) {
    // If the caller's handle still reads after ours was opened, both are of the same run.
    struct ledger_header header;
    window->process = process_open_writable(process_pid(process), failure);
    if (!process_header(process, &header, failure) || !window->process)
        return false;
    if (!process_claim(window->process))
        return fail_busy(window, failure);
    return outwait_lease(window, failure) &&
           WRITE_FIELD(window->process, window_rate, window->rate, failure) &&
           extend_lease(window, failure);
}

struct rate_window *rate_window_open(struct process *process, uint64_t rate,
                                     struct failure *failure) {
    struct rate_window *window = calloc(1, sizeof *window);
    window->rate = rate;
    if (take_lease(window, process, failure))
        return window;
    process_close(window->process);
    free(window);
    return NULL;
}

static bool holds_lease(const struct rate_window *window, struct failure *failure) {
    struct ledger_header header;
    if (!process_header(window->process, &header, failure))
        return false;
    if (header.window_end_ns != window->end_ns || header.window_rate != window->rate)
        return fail_busy(window, failure);
    return true;
}

bool rate_window_renew(struct rate_window *window, struct failure *failure) {
    return holds_lease(window, failure) && extend_lease(window, failure);
}

void rate_window_close(struct rate_window *window) {
    if (!window)
        return;
    struct failure ignored; // a lease that cannot be ended runs out
    if (holds_lease(window, &ignored))
        WRITE_FIELD(window->process, window_end_ns, 0, &ignored);
    process_close(window->process);
    free(window);
}
