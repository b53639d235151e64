#include "tools/record/recording.h"

#include "dump/profile/time_profile.h"
#include "tools/agent/schedule.h"
#include "tools/proc/rights.h"
#include "tools/record/activity.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>

#define SHORT_TURN_NS (NS_PER_MS / 2)

// Without perf events, nothing tells of new mappings. A stack that leads nowhere suggests one.
#define SHORTEST_MAP_LIFE_NS (50 * NS_PER_MS)
#define LONGEST_MAP_LIFE_NS NS_PER_SECOND

static bool fail_to_read(struct failure *failure, pid_t pid, int error) {
    if (error == EACCES || error == EPERM)
        return fail_because(
            failure, CAUSE_REFUSED,
            "process %d: the kernel refuses access to its threads, as it does to another user or "
            "with kernel.yama.ptrace_scope above 0; %s",
            pid, remedy_for_memory());
    return fail(failure, "process %d: cannot read its threads in /proc: %s", pid, strerror(error));
}

bool wait_sampler_check(const struct subject *subject, struct failure *failure) {
    struct thread_id first = {subject->pid, subject->pid};
    struct thread_call call;
    // The first thread may have ended before the others, and only root may then look at it.
    if (subject->memory < 0 && !thread_read_call(first, &call))
        return fail_to_read(failure, subject->pid, errno);
    if (access("/proc/self/schedstat", R_OK) != 0 || access("/proc/self/syscall", F_OK) != 0)
        return fail_because(failure, CAUSE_REFUSED,
                            "this kernel has no /proc/PID/schedstat (CONFIG_SCHED_INFO), or no "
                            "/proc/PID/syscall");
    return true;
}

static bool has_run(const struct thread *thread) {
    struct thread_times now;
    return !thread_read_times(thread->times_file, &now) || now.runs != thread->times.runs;
}

static uint32_t *hash_slot_of(struct thread *thread, const struct stack *stack, uint32_t *hash) {
    uint64_t mixed = 0;
    for (size_t i = 0; i < stack->count; i++)
        mixed = mixed * 31 + stack->frames[i].address;
    *hash = hash_bytes(&mixed, sizeof mixed);
    return &thread->stack_hashes[*hash % REMEMBERED_STACKS];
}

// Returns whether the thread stood still meanwhile. Dropping the stacks of those that did not would
// hide every short wait. So one counts if it has been seen before, and otherwise only its leaf
// does.
static bool read_stack(struct recording *recording, struct subject *subject, struct thread *thread,
                       const struct thread_call *call) {
    uint8_t window[STACK_WINDOW_BYTES];
    struct stack_memory memory = {.window = window, .process = subject->memory};
    stack_memory_word(&memory, call->stack_pointer, &(uint64_t){0});
    bool stood_still = !has_run(thread);
    struct registers registers = {0};
    register_set(&registers, REGISTER_SP, call->stack_pointer);
    register_set(&registers, REGISTER_PC, call->pc);
    struct stack *stack = &recording->stack;
    stack_walk(&subject->map, &memory, registers, stack);
    bool is_out_of_date = subject->map.has_missed || memory.size == 0;
    if (!stack->is_whole && is_out_of_date &&
        (!stack->frames[0].mapping || steady_ns() - subject->reloaded_ns > SHORTEST_MAP_LIFE_NS)) {
        subject_reload(subject);
        memory.process = subject->memory;
        stack_walk(&subject->map, &memory, registers, stack);
    }
    if (memory.reads > 1)
        stood_still = !has_run(thread);
    uint32_t hash, *remembered = hash_slot_of(thread, stack, &hash);
    if (stood_still) {
        *remembered = hash;
    } else if (*remembered != hash) {
        stack->count = 1;
        stack->is_whole = false;
    }
    return stood_still;
}

static const char *state_name(char letter) {
    if (letter == 'D')
        return STATE_UNINTERRUPTIBLE;
    return letter == 'T' || letter == 't' ? STATE_STOPPED : STATE_WAITING;
}

static const char *function_of(const struct stack_frame *frame) {
    struct code_file *file = frame ? code_mapping_file(frame->mapping) : NULL;
    return file ? code_file_symbol(file, frame->address - frame->mapping->load_bias) : NULL;
}

static void read_wait(struct recording *recording, struct subject *subject, struct thread *thread,
                      const struct thread_call *call) {
    enum record_kind kind = recording->request.kind;
    struct thread_wait *wait = &thread->wait;
    uint64_t time_ns = clock_ns(CLOCK_REALTIME);
    *wait = (struct thread_wait){.is_known = true, .runs = thread->times.runs};
    // A thread that has ended has no stack, but the first stays listed while the others run.
    if (!call->stack_pointer || (kind == RECORD_CONTENTION && !may_wait_for_lock(call)))
        return;
    wait->is_known = read_stack(recording, subject, thread, call);
    wait->lock = lock_wait_of(call, &recording->stack, subject->memory);
    bool is_contention = wait->lock.kind == LOCK_MUTEX || wait->lock.kind == LOCK_RWLOCK;
    wait->is_wanted =
        kind == RECORD_WALL || (kind == RECORD_THREADS ? wait->is_known : is_contention);
    if (!wait->is_wanted)
        return;
    char state = 'S';
    thread_read_name(thread->id, thread->name, &state);
    struct time_sums *sums = &recording->sums;
    wait->key = recording_key(recording, subject, thread, time_ns);
    wait->key.stack = time_sums_stack(sums, &recording->stack, subject->stamp);
    wait->key.lock = time_sums_text(sums, lock_kind_name(wait->lock.kind));
    if (kind != RECORD_CONTENTION)
        wait->key.state = time_sums_text(sums, state_name(state));
    if (kind == RECORD_THREADS && wait->lock.kind)
        wait->function = function_of(first_own_frame(&recording->stack));
}

// A lock can change hands while a thread sleeps on, so its owner is read at every look.
static void time_sums_wait(struct recording *recording, const struct subject *subject,
                           struct thread *thread, uint64_t ns, bool is_new) {
    struct time_sums_key key = thread->wait.key;
    pid_t owner_id = lock_wait_owner(&thread->wait.lock, subject->memory);
    struct thread *owner = owner_id ? subject_find_inner_thread(subject, owner_id) : NULL;
    if (owner && (owner != thread || !has_run(thread))) { // or else it has just got the lock
        if (is_new)
            thread_read_name(owner->id, owner->name, &(char){0});
        key.owner = time_sums_text(&recording->sums, owner->name);
    }
    struct time_sums_sum sum = one_sample(ns);
    // A wait that was read while its thread moved may be read again at the next look.
    if (recording->request.kind == RECORD_CONTENTION)
        sum.count = is_new && thread->wait.is_known;
    time_sums_add(&recording->sums, &key, sum);
    recording->samples++;
    thread->is_placed = recording->request.kind == RECORD_THREADS;
}

static bool read_times(struct recording *recording, struct thread *thread) {
    bool is_first = thread->times_file < 0;
    if (is_first && (thread->times_file = thread_file_open(thread->id, "schedstat")) < 0)
        return false;
    if (!thread_read_times(thread->times_file, &thread->times))
        return false;
    if (is_first && !recording->has_looked) // a later thread's whole life is in the recording
        thread->activity.times_before = thread->times;
    return true;
}

static void note_unreadable(struct recording *recording, struct thread *thread, int error) {
    struct failure failure;
    if (error == ENOENT || error == ESRCH) {
        thread->life = THREAD_ENDED;
        return;
    }
    fail_to_read(&failure, thread->id.process, error);
    recording_warn(recording, "threads are missing: %s", failure.text);
}

static void look_at(struct recording *recording, struct subject *subject, struct thread *thread,
                    uint64_t ns) {
    struct thread_wait *wait = &thread->wait;
    struct thread_call call = {0};
    if (!read_times(recording, thread)) {
        note_unreadable(recording, thread, errno);
        return;
    }
    bool is_new = !wait->is_known || wait->runs != thread->times.runs;
    if (is_new && !thread_read_call(thread->id, &call)) {
        note_unreadable(recording, thread, errno);
        return;
    }
    if (call.is_running) {
        wait->is_known = false;
        if (recording->request.kind == RECORD_WALL)
            activity_note_look(thread, ns);
        return;
    }
    if (is_new)
        read_wait(recording, subject, thread, &call);
    if (is_new && !call.stack_pointer && recording->request.kind == RECORD_THREADS)
        thread->life = THREAD_ENDED;
    if (wait->is_wanted && ns)
        time_sums_wait(recording, subject, thread, ns, is_new || !wait->is_counted);
    wait->is_counted = ns > 0;
}

// A look that has to wait for a processor tends to get one when the thread on it blocks, and so
// sees too many waits. From Linux 6.12 on, a thread that asks for short turns is let in at once.
static void ask_for_short_turns(void) {
    struct { // struct sched_attr, which older C libraries lack
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline_ns, period_ns;
    } own = {0};
    if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER)
        return;
    own.turn_ns = SHORT_TURN_NS;
    syscall(SYS_sched_setattr, 0, &own, 0);
}

void wait_sampler_look(struct recording *recording, uint64_t ns) {
    bool is_one_moment = recording->request.kind == RECORD_THREADS;
    if (!recording->has_looked)
        ask_for_short_turns();
    ARRAY_EACH (each, recording->subjects) {
        struct subject *subject = *each;
        if (subject_has_exited(subject))
            continue;
        if (!recording->events && steady_ns() - subject->reloaded_ns > LONGEST_MAP_LIFE_NS)
            subject_reload(subject);
        if (!(is_one_moment && recording->has_looked))
            subject_list_threads(subject);
        ARRAY_EACH (thread, subject->threads)
            if ((*thread)->life == THREAD_ALIVE && !(*thread)->is_placed)
                look_at(recording, subject, *thread, ns);
    }
    recording->has_looked = true;
}
