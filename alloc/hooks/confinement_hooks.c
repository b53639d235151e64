// The calls with which a host confines itself: it changes its ids, enters namespaces or a sandbox.
// These hooks do not allocate, and are as safe in a signal handler as the calls themselves.
#include "alloc/base/next_function.h"
#include "alloc/base/shim.h"
#include "alloc/hooks/dump_triggers.h"
#include "alloc/hooks/ending.h"
#include "dump/base/count_of.h"
#include "dump/runtime/arch.h"
#include "dump/runtime/sandbox.h"
#include "dump/self/dump_thread.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"
#include "sampler/sampler.h"

#include <grp.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// A second thread makes unshare and setns fail. And glibc does not know of ours, so it would keep
// the ids that the host gives up. It therefore ends before such a call, and is made anew after it.
struct suspension {
    bool is_in_force;
    int cancel_state; // initgroups is a cancellation point
};

static struct suspension suspend_dumps(void) {
    struct suspension suspension;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &suspension.cancel_state);
    suspension.is_in_force = dump_thread_suspend();
    return suspension;
}

static void resume_dumps(struct suspension suspension) {
    if (suspension.is_in_force)
        dump_thread_resume();
    pthread_setcancelstate(suspension.cancel_state, NULL);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists
#define WITHOUT_DUMP_THREAD(name, parameters, arguments) \
    DECLARE_NEXT(name);                                  \
    EXPORTED int name parameters {                       \
        struct suspension suspension = suspend_dumps();  \
        int result = NEXT(name) arguments;               \
        resume_dumps(suspension);                        \
        return result;                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WITHOUT_DUMP_THREAD(unshare, (int flags), (flags))
WITHOUT_DUMP_THREAD(setns, (int descriptor, int type), (descriptor, type))
WITHOUT_DUMP_THREAD(setuid, (uid_t id), (id))
WITHOUT_DUMP_THREAD(setgid, (gid_t id), (id))
WITHOUT_DUMP_THREAD(seteuid, (uid_t id), (id))
WITHOUT_DUMP_THREAD(setegid, (gid_t id), (id))
WITHOUT_DUMP_THREAD(setreuid, (uid_t real, uid_t effective), (real, effective))
WITHOUT_DUMP_THREAD(setregid, (gid_t real, gid_t effective), (real, effective))
WITHOUT_DUMP_THREAD(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WITHOUT_DUMP_THREAD(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
WITHOUT_DUMP_THREAD(setgroups, (size_t count, const gid_t *groups), (count, groups))
WITHOUT_DUMP_THREAD(initgroups, (const char *user, gid_t group), (user, group))
// clang-format on

// `syscall` and `prctl` take a varying number of words. On both processors those are passed as
// fixed ones are, and declaring them so lets the hooks end in a jump.
typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);
EXPORTED syscall_function hook_syscall __asm__("syscall");
EXPORTED prctl_function hook_prctl __asm__("prctl");
DECLARE_NEXT(syscall);
DECLARE_NEXT(prctl);

// Our own first malloc makes system calls, and may not use dlsym.
static long syscall_before_start(long number, long a, long b, long c, long d, long e, long f) {
    long result = arch_system_call(number, (const uint64_t[]){a, b, c, d, e, f});
    if (!arch_is_error(result))
        return result;
    errno = (int)-result;
    return -1;
}

static syscall_function *next_syscall_function(void) {
    return next_syscall.address ? (syscall_function *)next_syscall.address : syscall_before_start;
}

// Returns seccomp's strict mode as a filter. That mode also forbids the cycle counter.
static const struct sock_fprog *prepare_for_strict_mode(void) {
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    static const struct sock_fprog PROGRAM = {COUNT_OF(code), code};
    ledger_use_coarse_clock();
    return &PROGRAM;
}

// libseccomp passes a null program on purpose, to see what the kernel supports.
static bool is_readable(const struct sock_fprog *program) {
    return program && pages_readable((uintptr_t)program, sizeof *program) && program->len &&
           pages_readable((uintptr_t)program->filter, program->len * sizeof *program->filter);
}

// Makes a system call that installs `program`.
static long install_filter(const struct sock_fprog *program, bool binds_all_threads, long number,
                           long a, long b, long c) {
    int saved_errno = errno;
    struct sandbox_filter *filter = NULL;
    bool is_suspended = false;
    // A vfork child would add to its parent's list.
    bool is_vfork_child = has_started && sampler_is_running() && dump_thread_is_out_of_reach();
    if (is_readable(program) && !is_vfork_child) {
        if (binds_all_threads)
            is_suspended = dump_thread_suspend();
        else
            dump_triggers_escape_sandbox();
        if ((filter = sandbox_add(program)))
            dump_triggers_heed_filter();
    }
    errno = saved_errno;
    long result = next_syscall_function()(number, a, b, c, 0, 0, 0);
    // With TSYNC and no listener to return, a positive result names a thread that refused.
    bool has_failed =
        result < 0 || (result > 0 && binds_all_threads && !(b & SECCOMP_FILTER_FLAG_NEW_LISTENER));
    if (filter && has_failed)
        sandbox_withdraw(filter);
    if (is_suspended)
        dump_thread_resume();
    return result;
}

static long set_seccomp_mode(long mode, long program) {
    return install_filter(mode == SECCOMP_MODE_STRICT ? prepare_for_strict_mode() : (void *)program,
                          false, SYS_prctl, PR_SET_SECCOMP, mode, program);
}

int hook_prctl(int option, long a, long b, long c, long d) {
    if (option == PR_SET_TSC && a == PR_TSC_SIGSEGV)
        ledger_use_coarse_clock();
    if (option == PR_SET_SECCOMP)
        return (int)set_seccomp_mode(a, b);
    return ((prctl_function *)next_function_find(&next_prctl))(option, a, b, c, d);
}

__attribute__((noinline)) static long call_without_dump_thread(long number, long a, long b,
                                                               long c) {
    struct suspension suspension = suspend_dumps();
    long result = next_syscall_function()(number, a, b, c, 0, 0, 0);
    resume_dumps(suspension);
    return result;
}

long hook_syscall(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
    case SYS_unshare:
    case SYS_setns:
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
        return call_without_dump_thread(number, a, b, c);
    case SYS_prctl:
        if ((int)a == PR_SET_TSC && b == PR_TSC_SIGSEGV)
            ledger_use_coarse_clock();
        if ((int)a == PR_SET_SECCOMP)
            return set_seccomp_mode(b, c);
        break;
    case SYS_seccomp:
        if ((int)a == SECCOMP_SET_MODE_STRICT && !(int)b)
            return install_filter(prepare_for_strict_mode(), false, number, a, b, c);
        if ((int)a == SECCOMP_SET_MODE_FILTER)
            return install_filter((void *)c, b & SECCOMP_FILTER_FLAG_TSYNC, number, a, b, c);
        break;
    case SYS_exit_group:
        ending_before_immediate_exit(); // not _exit, which may be the host's and have led here
        break;
    case SYS_landlock_restrict_self:
        dump_triggers_escape_sandbox();
        break;
    default:
        break;
    }
    return next_syscall_function()(number, a, b, c, d, e, f);
}
