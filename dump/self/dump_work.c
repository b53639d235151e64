#include "dump/self/dump_work.h"

#include "dump/base/clock.h"
#include "dump/runtime/private_heap.h"
#include "dump/self/near_limit.h"
#include "dump/self/own_profile.h"
#include "dump/self/requests.h"
#include "dump/self/timer_dumps.h"

#define LIMIT_POLL_NS (100 * NS_PER_MS)

static const struct settings *settings;
static uint64_t next_timer_ns, next_poll_ns;
static atomic_bool has_exit_dump;

void dump_work_begin(const struct settings *given) {
    settings = given;
    has_exit_dump = false;
    timer_dumps_disown();
    next_timer_ns = next_poll_ns = UINT64_MAX;
    if (settings->interval_ns)
        next_timer_ns = clock_ns(TIMER_CLOCK) + settings->interval_ns;
    if (settings->near_limit_per_mille)
        next_poll_ns = clock_ns(TIMER_CLOCK) + LIMIT_POLL_NS;
}

uint64_t dump_work_next_ns(void) {
    return next_timer_ns < next_poll_ns ? next_timer_ns : next_poll_ns;
}

static bool is_near_limit(void) {
    struct private_heap *outer = private_heap_enter(false);
    bool is_due = near_limit_is_due(settings);
    private_heap_delete(private_heap_use(outer));
    return is_due;
}

static void do_timed_work(struct dump_file *file) {
    uint64_t now_ns = clock_ns(TIMER_CLOCK), interval_ns = settings->interval_ns;
    if (now_ns >= next_timer_ns) {
        next_timer_ns = now_ns + interval_ns - (now_ns - next_timer_ns) % interval_ns;
        if (own_profile_dump_or_warn(&(struct own_request){.reason = "timer"}, file))
            timer_dumps_add(file, settings->keep);
    }
    if (now_ns >= next_poll_ns) {
        next_poll_ns = now_ns + LIMIT_POLL_NS;
        if (is_near_limit())
            own_profile_dump_or_warn(&(struct own_request){.reason = "limit"}, file);
    }
}

void dump_work_do(unsigned dumps, bool heeds_clock) {
    static struct dump_file file;
    if (dumps & DUMP_FOR_SIGNAL)
        own_profile_dump_or_warn(&(struct own_request){.reason = "signal"}, &file);
    if (dumps & DUMP_FOR_GROWTH)
        own_profile_dump_or_warn(&(struct own_request){.reason = "growth"}, &file);
    if (heeds_clock)
        do_timed_work(&file);
    if (dumps & DUMP_FOR_EXIT)
        has_exit_dump = own_profile_dump_or_warn(
            &(struct own_request){.reason = "exit", .peak = settings->peak}, &file);
}

bool dump_work_has_exit_dump(void) {
    return has_exit_dump;
}
