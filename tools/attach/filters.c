#include "tools/attach/filters.h"

#include "dump/base/seccomp_filter.h"
#include "tools/proc/stops.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define OF_FILE (MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define POINTER UINT64_C(0x7f0000001000) // stands for any address
#define FILE_NUMBER 100
#define SIZE 4096
#define CALL(name, ...)      \
    {                        \
#name, SYS_##name, { \
            __VA_ARGS__      \
        }                    \
    }

// All that the stub, the loader and the sampler call. A test has a filter kill for any other.
static const struct call {
    const char *name;
    long number;
    uint64_t arguments[6];
} CALLS[] = {
    CALL(restart_syscall, 0),
    CALL(rt_sigprocmask, SIG_BLOCK, POINTER, 0, 8),
    CALL(rt_sigprocmask, SIG_SETMASK, POINTER, POINTER, 8),
    CALL(ppoll, 0, 0, POINTER, POINTER, 8),
    CALL(getpid, 0),
    CALL(gettid, 0),
    CALL(memfd_create, POINTER, MFD_CLOEXEC),
    CALL(openat, AT_FDCWD, POINTER, O_RDONLY | O_CLOEXEC),
    CALL(read, FILE_NUMBER, POINTER, SIZE),
    CALL(pread64, FILE_NUMBER, POINTER, SIZE),
    CALL(fstat, FILE_NUMBER, POINTER),
    CALL(newfstatat, FILE_NUMBER, POINTER, POINTER, AT_EMPTY_PATH),
    CALL(newfstatat, AT_FDCWD, POINTER, POINTER),
    CALL(access, POINTER, R_OK),
    CALL(readlinkat, AT_FDCWD, POINTER, POINTER, SIZE),
    CALL(getcwd, POINTER, SIZE),
    CALL(close, FILE_NUMBER),
    CALL(brk, POINTER),
    CALL(mmap, 0, SIZE, READ_WRITE, ANONYMOUS, -1),
    CALL(mmap, POINTER, SIZE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1),
    CALL(mmap, 0, SIZE, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1),
    CALL(mmap, POINTER, SIZE, PROT_READ | PROT_EXEC, ANONYMOUS | MAP_FIXED_NOREPLACE, -1),
    CALL(mmap, 0, SIZE, PROT_READ, MAP_PRIVATE | MAP_DENYWRITE, FILE_NUMBER),
    CALL(mmap, POINTER, SIZE, PROT_READ | PROT_EXEC, OF_FILE, FILE_NUMBER, SIZE),
    CALL(mmap, POINTER, SIZE, READ_WRITE, OF_FILE, FILE_NUMBER, SIZE),
    CALL(mprotect, POINTER, SIZE, PROT_NONE),
    CALL(mprotect, POINTER, SIZE, PROT_READ),
    CALL(mprotect, POINTER, SIZE, READ_WRITE),
    CALL(munmap, POINTER, SIZE),
    CALL(madvise, POINTER, SIZE, MADV_WIPEONFORK),
    CALL(madvise, POINTER, SIZE, MADV_DONTDUMP),
    CALL(madvise, POINTER, SIZE, MADV_DODUMP),
    CALL(futex, POINTER, FUTEX_WAIT_PRIVATE, 2),
    CALL(futex, POINTER, FUTEX_WAKE_PRIVATE, 1),
    CALL(futex, POINTER, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, POINTER),
    CALL(getrandom, POINTER, 8, GRND_NONBLOCK),
    CALL(uname, POINTER),
    CALL(prlimit64, 0, RLIMIT_AS, 0, POINTER),
    CALL(prlimit64, 0, RLIMIT_STACK, 0, POINTER),
    CALL(clock_gettime, CLOCK_MONOTONIC, POINTER),
    CALL(process_vm_readv, FILE_NUMBER, POINTER, 1, POINTER, 1), // the one call that may fail
};

static bool allows(const struct sock_fprog *filter, const struct call *call) {
    uint32_t action = filter_action(filter, call->number, call->arguments, POINTER);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && call->number == SYS_process_vm_readv);
}

static bool check_filter(const struct sock_fprog *filter, struct failure *failure) {
    for (size_t i = 0; i < filter->len; i++)
        if (filter->filter[i].code == (BPF_LD | BPF_W | BPF_ABS) &&
            filter->filter[i].k - offsetof(struct seccomp_data, instruction_pointer) < 8)
            return fail(failure, "its seccomp filter goes by where a call is made from");
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (!allows(filter, &CALLS[i]))
            return fail(failure, "its seccomp filter does not allow every use that we make of %s",
                        CALLS[i].name);
    return true;
}

static bool fail_unreadable(struct failure *failure) {
    return fail_because(failure, CAUSE_REFUSED,
                        "it has a seccomp filter, which only a root that has none may read; for a "
                        "container, attach from its host");
}

static bool check_filters_of(pid_t thread, struct failure *failure) {
    static struct sock_filter steps[BPF_MAXINSNS];
    long length, index = 0;
    for (; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, steps)) >= 0; index++)
        if (!check_filter(&(struct sock_fprog){(unsigned short)length, steps}, failure))
            return false;
    return (errno == ENOENT && index > 0) || fail_unreadable(failure);
}

static bool may_read_filters(void) {
    return strtoull(thread_status_field(getpid(), "CapEff"), NULL, 16) >> CAP_SYS_ADMIN & 1 &&
           strcmp(thread_status_field(getpid(), "Seccomp"), "0") == 0;
}

static bool check_thread(pid_t id, struct failure *failure) {
    long mode = strtol(thread_status_field(id, "Seccomp"), NULL, 10);
    if (mode == SECCOMP_MODE_DISABLED)
        return true;
    if (mode == SECCOMP_MODE_STRICT)
        return fail(failure, "it runs in seccomp's strict mode");
    if (!may_read_filters())
        return fail_unreadable(failure);
    struct stopped_thread thread;
    if (!stop_thread(id, &thread, failure))
        return failure->cause == CAUSE_GONE;
    bool is_allowed = check_filters_of(id, failure);
    // This stop alone would have it call restart_syscall, so it makes its own call again instead.
    if (!is_allowed && (long)thread.registers.orig_rax >= 0 &&
        (long)thread.registers.rax == RESTART_FROM_BLOCK) {
        thread.registers.rax = RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, id, 0, &thread.registers);
    }
    release_thread(&thread);
    return is_allowed;
}

bool filters_allow_attach(const struct attachee *attachee, struct failure *failure) {
    thread_id_list threads = process_threads(attachee->pid);
    bool is_allowed = true;
    ARRAY_EACH (id, threads)
        is_allowed = is_allowed && check_thread(*id, failure);
    free(threads.items);
    return is_allowed;
}
