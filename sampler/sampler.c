#include "sampler/sampler.h"

#include "sampler/heap/address_index.h"
#include "sampler/heap/heap.h"
#include "sampler/labels.h"
#include "sampler/ledger/ledger_file.h"
#include "sampler/os/pages.h"
#include "sampler/unwind/modules.h"
#include "sampler/unwind/rule_cache.h"
#include "sampler/unwind/unwind.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

struct thread {
    uint64_t armed_bytes; // what the countdown was set to; 0 if a new gap must be drawn
    uint64_t rate;        // that the gap was drawn at
    uint64_t random;      // 0 until the thread has a stream of its own
    struct stack_window stack;
    void *deferred_frees; // a list through the first word of each
    unsigned pauses;
    struct lane_choice lane;
    bool is_busy; // it may hold one of our locks
    bool holds_for_fork;
};

_Thread_local uint64_t sampler_countdown;
static _Thread_local struct thread self;

// It is on a page that the kernel clears in a child, and only our fork handler sets it again. A
// child of a raw clone or of _Fork thus leaves alone the locks and the file of its parent's ledger.
static bool not_started;
static bool *is_running = &not_started;
static bool is_sampling;

static unsigned depth;
static bool labels_thread_names;
static uint64_t seed, stream_count, fork_count;

static uint64_t mixed(uint64_t first, uint64_t second) {
    first = random_next(&first) ^ second;
    return random_next(&first);
}

static uint64_t fresh_entropy(void) {
    // Not AT_RANDOM: those bytes are the stack canary, and a run id ends up in dumps.
    uint64_t from_kernel = 0;
    syscall(SYS_getrandom, &from_kernel, sizeof from_kernel, GRND_NONBLOCK);
    return mixed(mixed(clock_ns(CLOCK_REALTIME), clock_ns(CLOCK_MONOTONIC)),
                 mixed(from_kernel, getpid()));
}

static void copy_text(char *to, size_t size, const char *text) {
    memcpy(to, text, strnlen(text, size - 1));
}

static void describe_process(const struct settings *settings) {
    copy_text(ledger->program, sizeof ledger->program, modules_program_name());
    struct utsname system;
    if (uname(&system) == 0)
        copy_text(ledger->host, sizeof ledger->host, system.nodename);
    memcpy(ledger->labels, settings->labels, sizeof ledger->labels);
    ledger->pid = (uint32_t)getpid();
    ledger->run = fresh_entropy();
    ledger->rate = settings->rate;
}

// Address space that is only reserved still counts against the host's limit.
static uint64_t affordable(uint64_t cap_bytes) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 32 < cap_bytes)
        cap_bytes = limit.rlim_cur / 32;
    return cap_bytes < MIB ? MIB : cap_bytes;
}

bool sampler_start(const struct settings *settings) {
    bool *running = pages_map(SMALLEST_PAGE);
    if (!running || !ledger_create(affordable(settings->memory_bytes)) || !rule_cache_init() ||
        !heap_init())
        return false;
    pages_advise(running, SMALLEST_PAGE, MADV_WIPEONFORK);
    modules_init(heap_watch);
    describe_process(settings);
    depth = (unsigned)settings->depth;
    labels_thread_names = settings->thread_names;
    seed = settings->has_seed ? settings->seed : fresh_entropy();
    is_sampling = *running = true;
    SHARE(ledger_anchor.ledger_address, (uintptr_t)ledger);
    SHARE(is_running, running);
    return true;
}

bool sampler_is_running(void) {
    return *SHARED(is_running);
}

void sampler_stop_sampling(void) {
    SHARE(is_sampling, false);
}

bool sampler_is_busy(void) {
    return self.is_busy;
}

static void enter(void) {
    self.is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

__attribute__((noinline, cold)) static void free_deferred(void) {
    void *pointer = __atomic_exchange_n(&self.deferred_frees, NULL, __ATOMIC_RELAXED);
    while (pointer) {
        void *next = *(void **)pointer;
        free(pointer);
        pointer = next;
    }
}

static void leave(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    self.is_busy = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (self.deferred_frees)
        free_deferred();
}

bool sampler_is_interrupted(const struct registers *caller) {
    if (self.is_busy || !sampler_is_running())
        return self.is_busy;
    int saved_errno = errno;
    enter();
    bool is_interrupted = unwind_finds_interrupted(caller, &self.stack, &not_started);
    leave();
    errno = saved_errno;
    return is_interrupted;
}

void sampler_pause(void) {
    self.pauses++;
}

void sampler_resume(void) {
    self.pauses--;
}

bool sampler_is_paused(void) {
    return self.pauses > 0;
}

uint64_t sampler_rate(void) {
    return SHARED(is_sampling) ? ledger_current_rate(ledger) : 0;
}

// Widens what the header says of the rates that have been used.
static void note_rate(uint64_t rate) {
    if (rate == 0) {
        ledger_set_flag(LEDGER_WAS_UNSAMPLED);
        return;
    }
    uint64_t finest = SHARED(ledger->finest_rate), coarsest = SHARED(ledger->coarsest_rate);
    while ((!finest || rate < finest) &&
           !__atomic_compare_exchange_n(&ledger->finest_rate, &finest, rate, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
    while (rate > coarsest &&
           !__atomic_compare_exchange_n(&ledger->coarsest_rate, &coarsest, rate, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

static void disarm(void) {
    self.armed_bytes = sampler_countdown = 0;
}

void sampler_set_rate(uint64_t rate) {
    SHARE(ledger->rate, rate);
    note_rate(rate);
    disarm();
}

static uint64_t draw_gap(void) {
    uint64_t rate = sampler_rate();
    if (rate != self.rate || rate == 0)
        note_rate(rate);
    if (!self.random)
        self.random = mixed(seed, __atomic_fetch_add(&stream_count, 1, __ATOMIC_RELAXED));
    self.rate = rate;
    return interval_draw(rate, &self.random);
}

// Returns the rate at which the allocation was picked, or 0.
//
// Gaps have no memory, so one may be dropped for a new one at any moment, as long as the choice
// does not depend on whether it would have hit. Passing the checkpoint does not.
static uint64_t pick(size_t size) {
    uint64_t gap = sampler_countdown, armed = self.armed_bytes;
    if (gap > armed)
        ledger_set_flag(LEDGER_MISSED_NESTED);
    if (!armed || gap > armed || size >= CHECKPOINT_BYTES - (armed - gap))
        gap = draw_gap();
    uint64_t picked_at = size >= gap ? self.rate : 0;
    gap = picked_at ? draw_gap() : gap - size;
    self.armed_bytes = sampler_countdown = gap < CHECKPOINT_BYTES ? gap : CHECKPOINT_BYTES;
    return picked_at;
}

static void record(void *pointer, size_t size, uint64_t rate, const struct registers *caller,
                   struct ledger_sample *replaced) {
    address_index_prefetch((uintptr_t)pointer);
    uint16_t units[STACK_UNITS(depth)];
    struct allocation allocation = {
        .address = (uintptr_t)pointer,
        .size = size,
        .weight = interval_weigh(size, rate, &self.random),
        .time_ns = ledger_clock_ns(),
        .stack = unwind(caller, &self.stack, units, depth),
    };
    size_t label_bytes = labels_flat_size(labels_thread_names);
    char labels[label_bytes + 1];
    if (label_bytes) {
        char name[THREAD_NAME_BYTES];
        bool is_named = labels_thread_names && syscall(SYS_prctl, PR_GET_NAME, name) == 0;
        allocation.labels = labels_flatten(labels, is_named ? name : NULL);
    }
    heap_add(&self.lane, &allocation, replaced);
}

static void consider(void *pointer, size_t size, const struct registers *caller,
                     struct ledger_sample *replaced) {
    int saved_errno = errno;
    enter();
    uint64_t rate = 0;
    if (pointer && !sampler_passes_over(size)) {
        if (self.pauses)
            disarm();
        else
            rate = pick(size);
    }
    if (rate)
        record(pointer, size, rate, caller, replaced);
    else if (replaced)
        heap_end(replaced);
    leave();
    errno = saved_errno;
}

void sampler_consider(void *pointer, size_t size, const struct registers *caller) {
    if (!sampler_is_running())
        return;
    if (!self.is_busy) {
        consider(pointer, size, caller, NULL);
    } else if (!self.pauses) {
        ledger_set_flag(LEDGER_MISSED_NESTED);
        disarm();
    }
}

bool sampler_release(void *pointer) {
    if (!sampler_is_running())
        return true;
    if (self.is_busy) {
        *(void **)pointer = __atomic_exchange_n(&self.deferred_frees, pointer, __ATOMIC_RELAXED);
        return false;
    }
    int saved_errno = errno;
    enter();
    if (heap_remove(&self.lane, (uintptr_t)pointer))
        rule_cache_forget(pointer);
    leave();
    errno = saved_errno;
    return true;
}

struct ledger_sample *sampler_begin_resize(void *pointer) {
    if (!pointer || !filter_may_hold(pointer) || !sampler_is_running() || self.is_busy)
        return NULL;
    int saved_errno = errno;
    enter();
    struct ledger_sample *old = heap_detach(&self.lane, (uintptr_t)pointer);
    leave();
    errno = saved_errno;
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
    int saved_errno = errno;
    enter();
    heap_attach(&self.lane, old);
    leave();
    errno = saved_errno;
}

// The stack table's, the buckets' and the ledger's locks are only ever taken under one of these.
bool sampler_hold(void) {
    if (!sampler_is_running() || self.is_busy)
        return false;
    int saved_errno = errno;
    enter();
    rule_cache_lock();
    heap_lock_all();
    errno = saved_errno;
    return true;
}

// Deferred frees wait for the thread's next sample, because during a fork jemalloc is still locked.
void sampler_let_go(void) {
    heap_unlock_all();
    rule_cache_unlock();
    self.is_busy = false;
}

void sampler_before_fork(void) {
    int saved_errno = errno;
    self.holds_for_fork = sampler_hold();
    if (self.holds_for_fork) {
        fork_count++;
        ledger_file_copy_for_child();
    }
    errno = saved_errno;
}

void sampler_after_fork_in_parent(void) {
    if (!self.holds_for_fork)
        return;
    int saved_errno = errno;
    ledger_file_drop_copy();
    sampler_let_go();
    errno = saved_errno;
}

void sampler_after_fork_in_child(void) {
    int saved_errno = errno;
    if (self.is_busy && !self.holds_for_fork) {
        // A signal handler forked. If it returns, the step that it interrupted has to get through.
        lock_break_all();
        ledger_file_copy_for_child();
    }
    bool is_own = ledger_file_leave() && self.holds_for_fork;
    *is_running = is_own;
    if (is_own) {
        SHARE(ledger->pid, (uint32_t)getpid());
        // No system call for entropy here, where the host may be in a sandbox.
        SHARE(ledger->run, mixed(mixed(ledger->run, fork_count), clock_ns(CLOCK_MONOTONIC)));
        SHARE(ledger->window_end_ns, 0);
        heap_inherit_locked();
        seed = mixed(seed, fork_count);
        self.random = 0;
        disarm();
    } else {
        ledger_anchor.ledger_address = 0;
    }
    if (self.holds_for_fork)
        sampler_let_go();
    errno = saved_errno;
}
