#include "alloc/hooks/other_threads.h"

#include "dump/base/units.h"
#include "dump/runtime/arch.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/thread_census.h"
#include "sampler/os/pages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// glibc keeps this signal for setuid, and so lets no program block it.
#define UNBLOCKABLE_SIGNAL 33
// A thread that is started while we go round is caught in the next round.
#define MOST_ROUNDS 4

// Not sigaction, which is a hook, and which other libraries wrap.
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static _Atomic uint64_t unblocked;
static int never_changes;

// It may run on a thread that glibc did not start, and so uses no thread-local variable.
static void stay_stopped(int number, siginfo_t *details, void *context) {
    (void)number, (void)details;
    unblocked |= ~signal_bits(&((const ucontext_t *)context)->uc_sigmask);
    for (;;)
        arch_system_call(SYS_futex,
                         (const uint64_t[6]){(uintptr_t)&never_changes, FUTEX_WAIT_PRIVATE});
}

// glibc refuses its own signals, so it sets one action and we copy that. The copy has glibc's code
// for returning from a handler, by which a debugger finds the stopped frames in a core.
static bool catch_every_signal(int stack_flag) {
    const struct sigaction action = {.sa_sigaction = stay_stopped,
                                     .sa_mask = signal_set(ALL_SIGNALS),
                                     .sa_flags = SA_SIGINFO | stack_flag};
    uint64_t as_set[4]; // the kernel's struct sigaction
    if (!sandbox_allows(SYS_rt_sigaction) || !sandbox_allows(SYS_futex) ||
        __sigaction(SIGSEGV, &action, NULL) != 0 ||
        runtime_syscall(SYS_rt_sigaction, SIGSEGV, NULL, as_set, KERNEL_SIGSET_BYTES) != 0)
        return false;
    for (int number = 1; number < NSIG; number++)
        runtime_syscall(SYS_rt_sigaction, number, as_set, NULL, KERNEL_SIGSET_BYTES);
    return true;
}

// A thread that waits has its stack pointer as the last word but one of this file. Returns 0 for a
// thread that is running.
static uintptr_t stack_pointer_of(long folder, const char *thread) {
    static char path[NAME_MAX + sizeof "/syscall"], text[256];
    stpcpy(stpcpy(path, thread), "/syscall");
    long file = runtime_syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long length = runtime_syscall(SYS_read, file, text, sizeof text - 1);
    runtime_syscall(SYS_close, file);
    text[length > 0 ? length : 0] = '\0';
    char *word = strrchr(text, ' ');
    if (word)
        *word = '\0';
    return word && (word = strrchr(text, ' ')) ? strtoul(word, NULL, 16) : 0;
}

// The kernel kills the process if a signal's frame does not fit on the stack. A thread that has so
// little room is left to run, and stops only if it calls a hook.
static bool can_take_signal(long folder, const char *thread) {
    enum { HANDLER_BYTES = 1024 };
    size_t needed = sysconf(_SC_MINSIGSTKSZ) + HANDLER_BYTES;
    uintptr_t sp = stack_pointer_of(folder, thread);
    return !sp || pages_readable(sp - needed, needed);
}

// The caller will need no descriptor of the program's again. So if the table is full, it makes room
// in a copy.
static long open_list_of_threads(void) {
    for (bool has_own_table = false;; has_own_table = true) {
        long folder = runtime_syscall(SYS_openat, AT_FDCWD, "/proc/self/task",
                                      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 || errno != EMFILE || has_own_table)
            return folder;
        runtime_syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    }
}

// Returns how many threads there were. The caller, and threads of ours, block the signal.
static unsigned signal_each_thread(void) {
    static struct dirent64 entries[16]; // the stack may be a small one
    long pid = runtime_syscall(SYS_getpid), folder = open_list_of_threads();
    if (folder < 0)
        return 0;
    unsigned count = 0;
    for (long size; (size = runtime_syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (struct dirent64 *)((char *)entries + at);
            uint64_t thread;
            if (parse_count(entry->d_name, &thread)) {
                if (can_take_signal(folder, entry->d_name))
                    runtime_syscall(SYS_tgkill, pid, thread, UNBLOCKABLE_SIGNAL);
                count++;
            }
            at += entry->d_reclen;
        }
    runtime_syscall(SYS_close, folder);
    return count;
}

// Without /proc no thread can be listed, but one that faults or takes a signal still stops.
void other_threads_stop(int stack_flag) {
    if (census_count_threads() == 1 || !catch_every_signal(stack_flag))
        return;
    for (int round = 0; round < MOST_ROUNDS; round++)
        if (signal_each_thread() >= census_count_threads())
            break;
}

uint64_t other_threads_unblocked(void) {
    return unblocked;
}

void other_threads_wait_for_end(void) {
    runtime_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ALL_SIGNALS}, NULL,
                    KERNEL_SIGSET_BYTES);
    for (;;)
        runtime_syscall(SYS_futex, &never_changes, FUTEX_WAIT_PRIVATE, 0, NULL);
}
