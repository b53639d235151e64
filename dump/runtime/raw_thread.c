#include "dump/runtime/raw_thread.h"

#include "dump/base/clock.h"
#include "dump/base/other_stack.h"
#include "dump/runtime/arch.h"
#include "dump/runtime/reserve.h"
#include "dump/runtime/sandbox.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STACK_BYTES (128 * KIB) // small, since mlockall makes all of it resident
#define NAP_NS 20000
// A debugger keeps a thread that has ended until it has looked at it, so the wait has a limit.
#define MOST_NAPS 10000

// Those of pthread_create, which is what sandboxes and debuggers expect.
#define CLONE_FLAGS                                                                     \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

// What the thread pointer points to. The x86-64 ABI wants its own address in the first word.
struct thread_header {
    struct thread_header *self;
    struct raw_thread *thread;
};

static _Thread_local char sealed_variable; // shows where sealed code has its thread-local variables

// A thread-local variable lies at the same distance from every thread's pointer. Sealed code uses
// errno and a few variables of its own, so the storage has to reach both, in either direction.
static size_t storage_reach(size_t page) {
    const char *pointer = __builtin_thread_pointer();
    const ptrdiff_t offsets[] = {(const char *)&errno - pointer, &sealed_variable - pointer};
    size_t reach = 0;
    for (int i = 0; i < 2; i++) {
        size_t distance = offsets[i] < 0 ? -offsets[i] : offsets[i];
        reach = distance > reach ? distance : reach;
    }
    return (reach / page + 2) * page;
}

// From low to high: a guard, the stack, and the thread-local storage. It is kept for the next time.
static bool map_memory(struct raw_thread *thread) {
    if (thread->stack_top)
        return true;
    size_t page = sysconf(_SC_PAGESIZE), reach = storage_reach(page);
    char *start = reserve_map(page + STACK_BYTES + 2 * reach, MAP_STACK | MAP_NORESERVE);
    if (!start)
        return false;
    syscall(SYS_mprotect, start, page, PROT_NONE);
    thread->stack_top = start + page + STACK_BYTES;
    thread->thread_pointer = thread->stack_top + reach;
    struct thread_header *header = (struct thread_header *)thread->thread_pointer;
    *header = (struct thread_header){header, thread};
    return true;
}

static void thread_main(void) {
    struct raw_thread *thread = ((struct thread_header *)__builtin_thread_pointer())->thread;
    thread->last_id = thread->id;
    sandbox_inherit(thread->sandbox);
    syscall(SYS_prctl, PR_SET_NAME, thread->name);
    thread->run();
}

// A filter that we cannot see is likeliest to allow the calls that pthread_create makes. On x86-64
// that tries clone3 first.
static long start_as_glibc_does(struct raw_thread *thread) {
    uint64_t top = (uintptr_t)thread->stack_top, id = (uintptr_t)&thread->id;
    uint64_t pointer = (uintptr_t)thread->thread_pointer;
#ifdef __x86_64__
    const struct clone_args details = {.flags = CLONE_FLAGS,
                                       .child_tid = id,
                                       .parent_tid = id,
                                       .stack = top - STACK_BYTES,
                                       .stack_size = STACK_BYTES,
                                       .tls = pointer};
    const uint64_t newer[6] = {(uintptr_t)&details, sizeof details};
    long result = sandbox_allows(SYS_clone3) ? arch_clone(SYS_clone3, newer, thread_main) : -ENOSYS;
    if (result != -ENOSYS)
        return result;
    return arch_clone(SYS_clone, (const uint64_t[6]){CLONE_FLAGS, top, id, id, pointer},
                      thread_main);
#else
    return arch_clone(SYS_clone, (const uint64_t[6]){CLONE_FLAGS, top, id, pointer, id},
                      thread_main);
#endif
}

int raw_thread_start(struct raw_thread *thread) {
    // A program's own filter that forbids clone means that there are to be no threads.
    if (sandbox_punishes(SYS_clone, (const uint64_t[6]){CLONE_FLAGS}) ||
        !sandbox_allows(SYS_exit) || !sandbox_allows(SYS_futex))
        return EPERM;
    if (!map_memory(thread))
        return errno;
    raw_thread_join(thread);
    thread->sandbox = sandbox_inheritance();
    long result = start_as_glibc_does(thread);
    return result < 0 ? (int)-result : 0;
}

bool raw_thread_lend_stack(struct raw_thread *thread, void (*run)(void)) {
    if (!map_memory(thread))
        return false;
    raw_thread_join(thread);
    arch_call_on_stack(thread->stack_top, run);
    return true;
}

void raw_thread_join(struct raw_thread *thread) {
    for (pid_t id; (id = thread->id);)
        syscall(SYS_futex, &thread->id, FUTEX_WAIT, id, NULL);
    raw_thread_see_off(thread);
}

// The kernel clears a thread's id well before it takes the thread out of its process.
void await_thread_removal(pid_t id) {
    for (int naps = 0; naps < MOST_NAPS && syscall(SYS_tgkill, getpid(), id, 0) == 0; naps++)
        syscall(SYS_futex, &naps, FUTEX_WAIT_PRIVATE, naps, &(struct timespec){0, NAP_NS});
    // This takes the kernel's lock under which the thread leaves its group, just after its id goes.
    syscall(SYS_rt_sigpending, &(uint64_t){0}, sizeof(uint64_t));
}

void raw_thread_see_off(struct raw_thread *thread) {
    pid_t id = thread->last_id;
    if (!id)
        return;
    await_thread_removal(id);
    atomic_compare_exchange_strong(&thread->last_id, &id, 0);
}

void raw_thread_wipe_stack(struct raw_thread *thread) {
    if (thread->stack_top)
        syscall(SYS_madvise, thread->stack_top - STACK_BYTES, STACK_BYTES, MADV_DONTNEED);
}

void raw_thread_forget(struct raw_thread *thread) {
    thread->id = thread->last_id = 0;
}

uint64_t raw_thread_cpu_ns(const struct raw_thread *thread) {
    enum { THREAD_SCHEDULER_CLOCK = 6 }; // the kernel's encoding, as in pthread_getcpuclockid
    unsigned id = thread->id;
    return id ? clock_ns((clockid_t)(~id << 3 | THREAD_SCHEDULER_CLOCK)) : 0;
}
