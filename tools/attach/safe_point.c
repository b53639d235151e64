#include "tools/attach/safe_point.h"

#include "dump/base/clock.h"
#include "tools/base/memory.h"
#include "tools/proc/thread_files.h"
#include "tools/record/stack_walk.h"

#include <linux/futex.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

// Those of the C library that start a thread, or main, are among the last few of a stack.
enum { STARTING_FRAMES = 3 };
enum { REST_US = 1000, ROUNDS_WITHOUT_PARENTS = 100 };

struct search {
    struct attachee *attachee;
    struct survey *survey;
    size_t stack_bytes;
    unsigned round;
    bool spares_parents; // threads that have children
    // A thread that is still in the same wait is not stopped again, which would restart its
    // timeout.
    ARRAY(uint64_t) rejected_stack_pointers;
};

bool is_in_interrupted_call(const struct user_regs_struct *registers) {
    long code = (long)registers->rax;
    return (long)registers->orig_rax >= 0 &&
           (code == RESTART_FROM_BLOCK ||
            (code >= RESTART_UNLESS_HANDLED && code <= RESTART_UNLESS_TOLD));
}

// The allocators' locks wait with this operation. Conditions, semaphores and joins use another.
static bool waits_for_lock(long number, uint64_t operation) {
    return (number == SYS_futex || number == SYS_restart_syscall) &&
           (uint32_t)operation == FUTEX_WAIT_PRIVATE;
}

// RESTART_ALWAYS is what fork gives, which holds all of malloc's locks.
static bool is_waiting(const struct user_regs_struct *registers) {
    return is_in_interrupted_call(registers) && (long)registers->rax != RESTART_ALWAYS &&
           !waits_for_lock((long)registers->orig_rax, registers->rsi);
}

// The kernel must see the thread's own pc when it goes on, to start such a sequence again.
static bool may_be_in_restartable_sequence(const struct search *search, pid_t id) {
    struct __ptrace_rseq_configuration area = {0};
    uint64_t sequence = 0;
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, id, sizeof area, &area) > 0 && area.rseq_abi_pointer)
        attachee_read(search->attachee, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
                      &sequence, sizeof sequence);
    return sequence != 0;
}

static void walk_stack(const struct search *search, const struct user_regs_struct *from,
                       struct stack *stack) {
    uint8_t window[STACK_WINDOW_BYTES];
    struct stack_memory memory = {.window = window, .process = search->attachee->memory};
    struct registers registers = {{from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
                                   from->rbp, from->rsp, from->r8, from->r9, from->r10, from->r11,
                                   from->r12, from->r13, from->r14, from->r15, from->rip},
                                  (UINT64_C(1) << REGISTER_COUNT) - 1};
    stack_walk(&search->survey->map, &memory, registers, stack);
}

// An allocator that is linked into the program cannot be told from the rest of it. But it never
// waits for anything but its locks.
static bool may_be_allocator(const struct survey *survey, const struct code_file *file,
                             bool waits) {
    ARRAY_EACH (allocator, survey->with_malloc)
        if (*allocator == file)
            return !waits || !survey->program || file != survey->program->file;
    return false;
}

static bool is_safe_stack(const struct survey *survey, const struct stack *stack, bool waits) {
    bool is_in_first_call = true; // all frames so far are the C library's
    for (size_t i = 0; i < stack->count; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        struct code_file *file = code_mapping_file(frame->mapping);
        Dwarf_Frame *rule =
            file ? code_file_rule(file, frame->address - frame->mapping->load_bias) : NULL;
        bool is_signal = false;
        if (!rule || dwarf_frame_info(rule, NULL, NULL, &is_signal) < 0 || is_signal ||
            file == survey->loader->file || may_be_allocator(survey, file, waits))
            return false;
        is_in_first_call &= file == survey->libc->file;
        if (file == survey->libc->file &&
            !(is_in_first_call ? waits : i + STARTING_FRAMES >= stack->count))
            return false;
    }
    return stack->is_whole;
}

// Their SIGCHLD could end another thread's call: see stops.h.
static bool has_children(struct thread_id id) {
    int file = thread_file_open(id, "children");
    bool has_any = read(file, &(char){0}, 1) == 1;
    close(file);
    return has_any;
}

static bool is_safe(const struct search *search, const struct stopped_thread *thread) {
    static struct stack stack;
    const struct user_regs_struct *registers = &thread->registers;
    const struct address_range *room = attachee_writable_at(search->attachee, registers->rsp);
    bool waits = is_waiting(registers);
    if (search->spares_parents &&
        has_children((struct thread_id){search->attachee->pid, thread->id}))
        return false;
    if (thread->signal || !room || registers->rsp - room->start < search->stack_bytes ||
        (!waits && may_be_in_restartable_sequence(search, thread->id)))
        return false;
    walk_stack(search, registers, &stack);
    return is_safe_stack(search->survey, &stack, waits);
}

static bool is_worth_stopping(const struct search *search, pid_t id, bool must_wait) {
    struct thread_id ids = {search->attachee->pid, id};
    struct thread_call call;
    char name[THREAD_NAME_SIZE], state;
    if (!thread_read_name(ids, name, &state) || strncmp(name, "jemalloc", strlen("jemalloc")) == 0)
        return false;
    if (search->spares_parents && has_children(ids))
        return false;
    if (!thread_read_call(ids, &call) || call.is_running)
        return !must_wait;
    ARRAY_EACH (rejected, search->rejected_stack_pointers)
        if (*rejected == call.stack_pointer)
            return false;
    return state == 'S' && !waits_for_lock(call.number, call.arguments[1]);
}

// The newest threads come first: the first one usually has the most to do. It sets `thread->id` if
// it has found one, and returns false only if the search cannot go on.
static bool try_each_thread(struct search *search, bool must_wait, struct stopped_thread *thread,
                            struct failure *failure) {
    thread_id_list ids = process_threads(search->attachee->pid);
    search->spares_parents = ids.count > 1 && search->round++ < ROUNDS_WITHOUT_PARENTS;
    bool can_go_on = ids.count || fail_because(failure, CAUSE_GONE, "it has exited");
    for (size_t i = ids.count; i-- > 0 && can_go_on && !thread->id;) {
        struct stopped_thread candidate;
        if (!is_worth_stopping(search, ids.items[i], must_wait))
            continue;
        if (!stop_thread(ids.items[i], &candidate, failure)) {
            can_go_on = failure->cause == CAUSE_GONE;
        } else if (!candidate.is_process_stop && is_safe(search, &candidate)) {
            *thread = candidate;
        } else {
            release_thread(&candidate);
            if (!candidate.signal && is_waiting(&candidate.registers))
                *APPEND(search->rejected_stack_pointers) = candidate.registers.rsp;
        }
    }
    free(ids.items);
    return can_go_on;
}

bool stop_at_safe_point(struct attachee *attachee, struct survey *survey, size_t stack_bytes,
                        uint64_t deadline_ns, struct stopped_thread *thread,
                        struct failure *failure) {
    struct search search = {.attachee = attachee, .survey = survey, .stack_bytes = stack_bytes};
    *thread = (struct stopped_thread){0};
    for (bool must_wait = true; try_each_thread(&search, must_wait, thread, failure) && !thread->id;
         must_wait = false) {
        if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns) {
            fail(failure,
                 "none of its threads came to a place where a library can safely be loaded");
            break;
        }
        usleep(REST_US);
        attachee_refresh(attachee);
    }
    free(search.rejected_stack_pointers.items);
    return thread->id;
}
