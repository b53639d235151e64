// The calls with which a program gives something up: ids, capabilities or descriptors, or enters
// namespaces or a sandbox. Most bind only the calling thread, and glibc does not know of ours. So
// ours ends before such a call, and the caller starts it again afterwards, as confined as itself.
//
// These hooks do not allocate, and are as safe in a signal handler as the calls themselves.
#include "alloc/base/hook.h"
#include "alloc/base/start.h"
#include "alloc/hooks/dump_triggers.h"
#include "alloc/hooks/ending.h"
#include "dump/base/count_of.h"
#include "dump/runtime/sandbox.h"
#include "dump/self/dump_thread.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"
#include "sampler/sampler.h"

#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct suspension {
    bool is_in_force;
    int cancel_state; // initgroups is a cancellation point
};

static struct suspension suspend_dumps_if(bool is_needed) {
    struct suspension suspension;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &suspension.cancel_state);
    suspension.is_in_force = is_needed && dump_thread_suspend();
    return suspension;
}

static void resume_dumps(struct suspension suspension) {
    if (suspension.is_in_force)
        dump_thread_resume();
    pthread_setcancelstate(suspension.cancel_state, NULL);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists
#define WITHOUT_DUMP_THREAD_IF(condition, name, parameters, arguments) \
    HOOK(int, name, parameters) {                                      \
        struct suspension suspension = suspend_dumps_if(condition);    \
        int result = NEXT(name) arguments;                             \
        resume_dumps(suspension);                                      \
        return result;                                                 \
    }
#define WITHOUT_DUMP_THREAD(...) WITHOUT_DUMP_THREAD_IF(true, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WITHOUT_DUMP_THREAD(unshare, (int flags), (flags))
WITHOUT_DUMP_THREAD(setns, (int descriptor, int type), (descriptor, type))
WITHOUT_DUMP_THREAD(setuid, (uid_t id), (id))
WITHOUT_DUMP_THREAD(setgid, (gid_t id), (id))
WITHOUT_DUMP_THREAD(seteuid, (uid_t id), (id))
WITHOUT_DUMP_THREAD(setegid, (gid_t id), (id))
WITHOUT_DUMP_THREAD(setfsuid, (uid_t id), (id))
WITHOUT_DUMP_THREAD(setfsgid, (gid_t id), (id))
WITHOUT_DUMP_THREAD(setreuid, (uid_t real, uid_t effective), (real, effective))
WITHOUT_DUMP_THREAD(setregid, (gid_t real, gid_t effective), (real, effective))
WITHOUT_DUMP_THREAD(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WITHOUT_DUMP_THREAD(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
WITHOUT_DUMP_THREAD(setgroups, (size_t count, const gid_t *groups), (count, groups))
WITHOUT_DUMP_THREAD(initgroups, (const char *user, gid_t group), (user, group))
WITHOUT_DUMP_THREAD(capset, (void *header, const void *sets), (header, sets))
WITHOUT_DUMP_THREAD_IF(flags & CLOSE_RANGE_UNSHARE,
                       close_range, (unsigned first, unsigned last, int flags), (first, last, flags))
// clang-format on

// `syscall` and `prctl` take a varying number of words. On both processors those are passed as
// fixed ones are, and declaring them so lets the hooks end in a jump.
static long next_syscall(long number, long a, long b, long c, long d, long e, long f);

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
    // A vfork child would add to its parent's list.
    bool is_vfork_child = has_started && sampler_is_running() && dump_thread_is_out_of_reach();
    bool is_noted = is_readable(program) && !is_vfork_child;
    struct suspension suspension =
        suspend_dumps_if(is_noted && (binds_all_threads || !dump_triggers_keep_thread_outside()));
    struct sandbox_filter *filter = is_noted ? sandbox_add(program) : NULL;
    if (filter)
        dump_triggers_heed_filter();
    errno = saved_errno;
    long result = next_syscall(number, a, b, c, 0, 0, 0);
    // With TSYNC and no listener to return, a positive result names a thread that refused.
    bool has_failed =
        result < 0 || (result > 0 && binds_all_threads && !(b & SECCOMP_FILTER_FLAG_NEW_LISTENER));
    if (filter && has_failed)
        sandbox_withdraw(filter);
    resume_dumps(suspension);
    return result;
}

__attribute__((noinline)) static long call_without_dump_thread(long number, long a, long b, long c,
                                                               long d, long e) {
    struct suspension suspension = suspend_dumps_if(true);
    long result = next_syscall(number, a, b, c, d, e, 0);
    resume_dumps(suspension);
    return result;
}

static bool is_confining_option(int option, long a) {
    return option == PR_SET_SECCOMP || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS ||
           option == PR_SET_NO_NEW_PRIVS || (option == PR_SET_TSC && a == PR_TSC_SIGSEGV) ||
           (option == PR_CAP_AMBIENT && a != PR_CAP_AMBIENT_IS_SET);
}

static long confine_by_prctl(int option, long a, long b, long c, long d) {
    if (option == PR_SET_SECCOMP)
        return install_filter(a == SECCOMP_MODE_STRICT ? prepare_for_strict_mode() : (void *)b,
                              false, SYS_prctl, option, a, b);
    if (option == PR_SET_TSC)
        ledger_use_coarse_clock();
    return call_without_dump_thread(SYS_prctl, option, a, b, c, d);
}

HOOK(int, prctl, (int option, long a, long b, long c, long d)) {
    if (is_confining_option(option, a))
        return (int)confine_by_prctl(option, a, b, c, d);
    return NEXT(prctl)(option, a, b, c, d);
}

HOOK(long, syscall, (long number, long a, long b, long c, long d, long e, long f)) {
    switch (number) {
    case SYS_unshare:
    case SYS_setns:
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
        return call_without_dump_thread(number, a, b, c, d, e);
    case SYS_close_range:
        if (c & CLOSE_RANGE_UNSHARE)
            return call_without_dump_thread(number, a, b, c, d, e);
        break;
    case SYS_landlock_restrict_self:
        if (!dump_triggers_keep_thread_outside())
            return call_without_dump_thread(number, a, b, c, d, e);
        break;
    case SYS_prctl:
        if (is_confining_option((int)a, b))
            return confine_by_prctl((int)a, b, c, d, e);
        break;
    case SYS_seccomp:
        if ((int)a == SECCOMP_SET_MODE_STRICT && !(int)b)
            return install_filter(prepare_for_strict_mode(), false, number, a, b, c);
        if ((int)a == SECCOMP_SET_MODE_FILTER)
            return install_filter((void *)c, b & SECCOMP_FILTER_FLAG_TSYNC, number, a, b, c);
        break;
    case SYS_exit_group:
        ending_exit((int)a);
        break;
    default:
        break;
    }
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

static long next_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
