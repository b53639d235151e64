#include "sampler/mappings/mapping_events.h"

#include "sampler/capture.h"
#include "sampler/ledger/frames.h"
#include "sampler/mappings/mappings.h"
#include "sampler/python/interpreter.h"
#include "sampler/unwind/rule_cache.h"
#include "sampler/unwind/rule_probe.h"

#include <sys/auxv.h>

// How many calls signal handlers may make during one visit of their thread to the sampler, which
// lasts well under a microsecond as a rule. Any more are missed, and the profile says so.
enum { MOST_DEFERRED = 16 };

struct deferred_call {
    struct address_range range;
    uint64_t latest_born; // for an unmapping; 0 for a mapping
};

static _Thread_local struct deferred_call deferred[MOST_DEFERRED];
static _Thread_local unsigned deferred_count; // may pass MOST_DEFERRED

static uint64_t page_bytes;

static bool start(const struct settings *settings) {
    page_bytes = getauxval(AT_PAGESZ);
    if (settings->mappings)
        ledger_set_flag(LEDGER_HAS_MAPPINGS);
    return true;
}

static void restart_in_child(uint64_t fork_number) {
    (void)fork_number;
    mappings_inherit_locked();
}

const struct sampler_client MAPPINGS_CLIENT = {start, mappings_lock, mappings_unlock,
                                               restart_in_child};

static bool is_recording(void) {
    return sampler_is_running() && sampler_is_sampling() &&
           SHARED(ledger->flags) & LEDGER_HAS_MAPPINGS;
}

static struct address_range range_of(const void *address, size_t size) {
    uint64_t first = (uintptr_t)address;
    return (struct address_range){first, first + ((size + page_bytes - 1) & -page_bytes)};
}

static void add_under_one_frame(struct address_range range, uint32_t frame) {
    uint16_t units[STACK_UNITS(1)];
    struct origin origin = {.stack = stack_finish(units, stack_put_frame(units, frame))};
    mappings_add(range, &origin);
}

// The handler's stack is gone by now, so its mapping is charged to [cut].
static void replay(const struct deferred_call *call) {
    if (call->latest_born)
        mappings_remove(call->range, call->latest_born);
    else
        add_under_one_frame(call->range, LEDGER_FRAME_CUT);
}

// More handlers may add to the list meanwhile.
static void replay_deferred(void) {
    if (!sampler_is_running()) // a handler has forked since
        return;
    unsigned done = 0, count = SHARED(deferred_count);
    do {
        for (; done < count && done < MOST_DEFERRED; done++)
            replay(&deferred[done]);
    } while (!__atomic_compare_exchange_n(&deferred_count, &count, 0, false, __ATOMIC_ACQUIRE,
                                          __ATOMIC_ACQUIRE));
}

// Calls stay in order, also when a handler runs just as its thread is leaving the sampler.
static bool must_defer(void) {
    return guard_is_inside() || SHARED(deferred_count);
}

static void defer(struct deferred_call call) {
    unsigned slot = __atomic_fetch_add(&deferred_count, 1, __ATOMIC_RELAXED);
    if (slot < MOST_DEFERRED)
        deferred[slot] = call;
    else
        ledger_set_flag(LEDGER_MISSED_MAPPINGS);
    guard_defer_work(replay_deferred);
}

// The caller may be a handler that interrupted jemalloc, so deferred frees must wait.
static void leave(int saved_errno) {
    guard_leave_without_freeing();
    errno = saved_errno;
}

// A garbage collector stops the other threads wherever they are, and then uses mmap because malloc
// could wait for one of them. So a call is missed sooner than wait for good. A lock that is seen
// free here cannot be taken by a stopped thread afterwards.
static bool must_miss(void) {
    bool is_stuck = mappings_lock_is_stuck() || rule_cache_lock_is_stuck() ||
                    frames_lock_is_stuck() || stacks_lock_is_stuck() ||
                    ledger_growth_lock_is_stuck();
    if (is_stuck)
        ledger_set_flag(LEDGER_MISSED_MAPPINGS);
    return is_stuck;
}

// A blank frame, which readers name. Of two threads that race to add it, one wins.
static uint32_t python_pools_frame(void) {
    if (!SHARED(ledger->python.pools_frame))
        __atomic_compare_exchange_n(&ledger->python.pools_frame, &(uint64_t){0},
                                    frames_add_native(0, 0), false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED);
    return (uint32_t)SHARED(ledger->python.pools_frame);
}

static void note_map(void *start, size_t size, const struct registers *caller, bool is_for_pools) {
    python_note_mmap(caller->pc);
    if (!is_recording() || allocations_are_own() || rule_probe_is_calling())
        return;
    if (must_defer()) {
        defer((struct deferred_call){.range = range_of(start, size)});
        return;
    }
    int saved_errno = guard_enter();
    bool is_missed = must_miss();
    if (!is_missed && is_for_pools) {
        add_under_one_frame(range_of(start, size), python_pools_frame());
    } else if (!is_missed) {
        uint64_t room[capture_room_words()];
        struct origin origin;
        capture(caller, room, &origin);
        mappings_add(range_of(start, size), &origin);
    }
    leave(saved_errno);
}

void sampler_note_map(void *start, size_t size, const struct registers *caller) {
    note_map(start, size, caller, false);
}

void sampler_note_python_pools(void *start, size_t size, const struct registers *caller) {
    note_map(start, size, caller, true);
}

uint64_t sampler_before_unmap(void) {
    return is_recording() ? mappings_latest_born() : 0;
}

void sampler_note_unmap(void *start, size_t size, uint64_t before) {
    if (!is_recording() || rule_probe_is_calling())
        return;
    if (must_defer()) {
        // A mapping that waits in the list will be born later than `before`, and must go too.
        uint64_t latest_born = deferred_count || !before ? UINT64_MAX : before;
        defer((struct deferred_call){range_of(start, size), latest_born});
        return;
    }
    int saved_errno = guard_enter();
    if (!must_miss())
        mappings_remove(range_of(start, size), before);
    leave(saved_errno);
}
