#include "sampler/heap/events.h"

#include "sampler/capture.h"
#include "sampler/heap/address_index.h"
#include "sampler/heap/heap.h"
#include "sampler/unwind/modules.h"
#include "sampler/unwind/rule_cache.h"

static _Thread_local struct lane_choice lane;
static _Thread_local uint64_t latest_born; // of the thread's latest sample
static bool keeps_lifetimes;
static void (*after_slow_path)(void);

void sampler_call_after_slow_path(void (*function)(void)) {
    SHARE(after_slow_path, function);
}

static bool start(const struct settings *settings) {
    ledger->rate = settings->rate;
    keeps_lifetimes = settings->lifetimes;
    if (keeps_lifetimes)
        ledger_set_flag(LEDGER_HAS_LIFETIMES);
    else
        ledger_use_coarse_clock(); // which is cheaper, and good enough for births
    countdown_start(settings->has_seed ? settings->seed : sampler_fresh_entropy());
    modules_watch_with(heap_watch);
    return heap_init();
}

static void restart_in_child(uint64_t fork_number) {
    SHARE(ledger->window_end_ns, 0); // the window was opened on the parent
    heap_inherit_locked();
    countdown_restart_in_child(fork_number);
}

const struct sampler_client HEAP_CLIENT = {start, heap_lock_all, heap_unlock_all, restart_in_child};

static struct death death_now(void) {
    return (struct death){keeps_lifetimes ? ledger_clock_ns() : 0,
                          countdown_stands_at_pick() ? latest_born : 0};
}

static void record(struct allocation *allocation, const struct registers *caller,
                   struct ledger_sample *replaced, struct death death) {
    address_index_prefetch(allocation->address);
    uint64_t room[capture_room_words()];
    capture(caller, room, &allocation->origin);
    allocation->time_ns = ledger_clock_ns();
    latest_born = heap_add(&lane, allocation, replaced, death);
}

static bool is_picked(size_t size, struct weight *weight) {
    if (sampler_passes_over(size))
        return false;
    if (!allocations_are_own())
        return countdown_pick(size, weight);
    countdown_reset();
    return false;
}

static void consider(void *pointer, size_t size, const struct registers *caller,
                     struct ledger_sample *replaced) {
    int saved_errno = guard_enter();
    struct allocation allocation = {.address = (uintptr_t)pointer, .size = size};
    // Before the new object is counted, which would make the old one not the latest.
    struct death death = replaced ? death_now() : (struct death){0};
    if (pointer && is_picked(size, &allocation.weight))
        record(&allocation, caller, replaced, death);
    else if (replaced)
        heap_end(replaced, death);
    guard_leave(saved_errno);
    void (*follow_up)(void) = SHARED(after_slow_path);
    if (follow_up && !allocations_are_own())
        follow_up();
}

void sampler_consider(void *pointer, size_t size, const struct registers *caller) {
    if (!sampler_is_running())
        return;
    if (!guard_is_inside()) {
        consider(pointer, size, caller, NULL);
    } else if (!allocations_are_own()) {
        ledger_set_flag(LEDGER_MISSED_NESTED);
        countdown_reset();
    }
}

bool sampler_release(void *pointer) {
    if (!sampler_is_running())
        return true;
    if (guard_is_inside()) {
        guard_defer_free(pointer);
        return false;
    }
    int saved_errno = guard_enter();
    heap_remove(&lane, (uintptr_t)pointer, death_now());
    if (heap_end_watch(pointer))
        rule_cache_forget(pointer);
    guard_leave(saved_errno);
    return true;
}

struct ledger_sample *sampler_begin_resize(void *pointer) {
    if (!pointer || !filter_may_hold(pointer) || !sampler_is_running() || guard_is_inside())
        return NULL;
    int saved_errno = guard_enter();
    struct ledger_sample *old = heap_detach(&lane, (uintptr_t)pointer);
    guard_leave(saved_errno);
    return old;
}

void sampler_end_resize(struct ledger_sample *old, void *result, size_t size,
                        const struct registers *caller) {
    if (old)
        consider(result, size, caller, old);
    else if (result && !sampler_passes_over(size))
        sampler_consider(result, size, caller);
}

void sampler_cancel_resize(struct ledger_sample *old) {
    if (!old)
        return;
    int saved_errno = guard_enter();
    heap_attach(&lane, old);
    guard_leave(saved_errno);
}
