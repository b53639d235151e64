#include "alloc/libc_hooks.h"

#include "alloc/ledger_file_life.h"
#include "alloc/shim.h"
#include "dump/self/helper.h"
#include "dump/self/host_threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

// clang-format off
// A second thread makes the first two fail. The rest abort if its capabilities differ from the
// caller's, which it would keep after the caller had dropped them.
#define CALLS_FOR_ONE_THREAD(EACH) \
    EACH(unshare, (int flags), (flags)) \
    EACH(setns, (int descriptor, int type), (descriptor, type)) \
    EACH(setuid, (uid_t id), (id)) \
    EACH(setgid, (gid_t id), (id)) \
    EACH(setreuid, (uid_t real, uid_t effective), (real, effective)) \
    EACH(setregid, (gid_t real, gid_t effective), (real, effective)) \
    EACH(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved)) \
    EACH(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved)) \
    EACH(setgroups, (size_t count, const gid_t *groups), (count, groups))

// The same, but with no system call of that name.
#define LIBRARY_CALLS_FOR_ONE_THREAD(EACH) \
    EACH(seteuid, (uid_t id), (id)) \
    EACH(setegid, (gid_t id), (id)) \
    EACH(initgroups, (const char *user, gid_t group), (user, group))

// With these a host takes a signal for itself without setting a handler.
#define CALLS_THAT_TAKE_SIGNALS(EACH) \
    EACH(sigwait, (const sigset_t *signals, int *number), (signals, number)) \
    EACH(sigwaitinfo, (const sigset_t *signals, siginfo_t *signal), (signals, signal)) \
    EACH(sigtimedwait, (const sigset_t *signals, siginfo_t *signal, const struct timespec *timeout), \
         (signals, signal, timeout)) \
    EACH(signalfd, (int descriptor, const sigset_t *signals, int flags), (descriptor, signals, flags))

// These end the program in an ordinary way, with no exit handlers.
#define CALLS_THAT_END(EACH) \
    EACH(execve, (const char *path, char *const words[], char *const variables[]), \
         (path, words, variables)) \
    EACH(execv, (const char *path, char *const words[]), (path, words)) \
    EACH(execvp, (const char *name, char *const words[]), (name, words)) \
    EACH(execvpe, (const char *name, char *const words[], char *const variables[]), \
         (name, words, variables)) \
    EACH(fexecve, (int file, char *const words[], char *const variables[]), (file, words, variables)) \
    EACH(execveat, (int folder, const char *path, char *const words[], char *const variables[], int flags), \
         (folder, path, words, variables, flags)) \
    EACH(daemon, (int keeps_directory, int keeps_files), (keeps_directory, keeps_files))

#define ALL_CALLS(EACH) \
    CALLS_FOR_ONE_THREAD(EACH) LIBRARY_CALLS_FOR_ONE_THREAD(EACH) CALLS_THAT_TAKE_SIGNALS(EACH) \
    CALLS_THAT_END(EACH) EACH(_exit, , )
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists
#define DECLARE_REAL(name, parameters, arguments) static void *real_##name;
ALL_CALLS(DECLARE_REAL)

// Another library's constructor may call one before ours has run.
static void *find_next(void **found, const char *name) {
    return *found ? *found : (*found = dlsym(RTLD_NEXT, name));
}

#define REAL(name) ((__typeof__(name) *)find_next(&real_##name, #name))
#define FIND_REAL(name, parameters, arguments) (void)REAL(name);

void libc_hooks_init(void) {
    ALL_CALLS(FIND_REAL);
}

// In a child that no fork handler ran in, glibc believes that our threads are still there. To
// change an id it would wait, for ever, for one that was just starting.
static bool has_phantom_threads(void) {
    int saved_errno = errno;
    bool has_phantoms = helper_is_left_behind() && all_threads_count() == 1;
    errno = saved_errno;
    return has_phantoms;
}

#define WITHOUT_HELPER(name, parameters, call) \
    EXPORTED int name parameters {             \
        bool was_paused = helper_pause();      \
        int result = (call);                   \
        helper_resume(was_paused);             \
        return result;                         \
    }
#define LISTED(...) __VA_ARGS__
#define AS_LIBRARY_CALL(name, parameters, arguments) \
    WITHOUT_HELPER(name, parameters, REAL(name) arguments)
#define AS_SYSTEM_CALL(name, parameters, arguments)                                   \
    WITHOUT_HELPER(name, parameters,                                                  \
                   has_phantom_threads() ? (int)syscall(SYS_##name, LISTED arguments) \
                                         : REAL(name) arguments)

#define YIELDING_SIGNALS(name, parameters, arguments) \
    EXPORTED int name parameters {                    \
        helper_yield_signals(signals);                \
        return REAL(name) arguments;                  \
    }

#define WITHOUT_LEDGER_FILE(name, parameters, arguments) \
    EXPORTED int name parameters {                       \
        bool had_file = ledger_file_life_stop();         \
        int result = REAL(name) arguments;               \
        if (had_file)                                    \
            ledger_file_life_resume();                   \
        return result;                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

CALLS_FOR_ONE_THREAD(AS_SYSTEM_CALL);
LIBRARY_CALLS_FOR_ONE_THREAD(AS_LIBRARY_CALL);
CALLS_THAT_TAKE_SIGNALS(YIELDING_SIGNALS);
CALLS_THAT_END(WITHOUT_LEDGER_FILE);

// The C library's own list forms would not come through the wrappers above.
static int exec_list(int (*exec)(const char *, char *const[], char *const[]), const char *program,
                     const char *first, va_list rest, bool ends_with_variables) {
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(program, words, ends_with_variables ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, ends_with_variables)                               \
    EXPORTED int name(const char *program, const char *first, ...) {             \
        va_list rest;                                                            \
        va_start(rest, first);                                                   \
        int result = exec_list(exec, program, first, rest, ends_with_variables); \
        va_end(rest);                                                            \
        return result;                                                           \
    }
EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

EXPORTED void _exit(int status) {
    ledger_file_life_stop();
    REAL(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) __attribute__((alias("_exit")));
