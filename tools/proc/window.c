#include "tools/proc/window.h"

#include "dump/base/clock.h"
#include "tools/base/memory.h"

#include <sys/param.h>

struct window_member *window_join(struct window *window, struct process *process) {
    struct window_member *member = APPEND(window->members);
    *member = (struct window_member){.process = process};
    if (window->has_rate &&
        !(member->rate = rate_window_open(process, window->rate, &member->failure)))
        window_drop(window, member);
    return member;
}

void window_drop(struct window *window, struct window_member *member) {
    member->is_dropped = true;
    window->dropped_count++;
}

static bool is_still_there(struct window_member *member) {
    struct ledger_header header;
    return member->rate ? rate_window_renew(member->rate, &member->failure)
                        : process_header(member->process, &header, &member->failure);
}

uint64_t window_next_wait_ns(struct window *window) {
    ARRAY_EACH (member, window->members)
        if (!member->is_dropped && !is_still_there(member))
            window_drop(window, member);
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!window->end_ns)
        window->end_ns = now_ns + MIN(window->duration_ns, INT64_MAX);
    return now_ns < window->end_ns ? MIN(window->end_ns - now_ns, RATE_WINDOW_RENEW_NS) : 0;
}

void window_end(struct window *window) {
    ARRAY_EACH (member, window->members)
        rate_window_close(member->rate);
    free(window->members.items);
}
