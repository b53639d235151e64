// System calls, signal sets and errno. None is a cancellation point.
#include "dump/base/clock.h"
#include "dump/runtime/arch.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum { DESCRIBED_ERRORS = EHWPOISON + 1 };

static size_t page_size;
static ptrdiff_t errno_offset; // from the thread pointer, so the same in every thread
static const char *error_texts[DESCRIBED_ERRORS];

void runtime_init(const int *own_errno, size_t page_bytes, const char *(*describe_error)(int)) {
    errno_offset = (const char *)own_errno - (const char *)__builtin_thread_pointer();
    page_size = page_bytes;
    for (int error = 0; error < DESCRIBED_ERRORS; error++)
        error_texts[error] = describe_error(error);
}

long sysconf(int name) {
    return name == _SC_PAGESIZE ? (long)page_size : -1;
}

const char *strerrordesc_np(int error) {
    return error >= 0 && error < DESCRIBED_ERRORS ? error_texts[error] : NULL;
}

int *__errno_location(void) {
    static int before_start; // a hook can be called even before the first malloc
    return errno_offset ? (int *)((char *)__builtin_thread_pointer() + errno_offset)
                        : &before_start;
}

long runtime_syscall(long number, ...) {
    uint64_t arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, uint64_t);
    va_end(list);
    long result =
        sandbox_punishes(number, arguments) ? -EPERM : arch_system_call(number, arguments);
    if (!arch_is_error(result))
        return result;
    errno = (int)-result;
    return -1;
}

long syscall(long number, ...) __attribute__((alias("runtime_syscall")));

int open(const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(list, mode_t) : 0;
    va_end(list);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

// Defines a function that only passes its arguments to the kernel.
#define FORWARD(type, name, parameters, ...) \
    type name parameters {                   \
        return (type)syscall(__VA_ARGS__);   \
    }

// clang-format off
FORWARD(int, close, (int file), SYS_close, file)
FORWARD(ssize_t, read, (int file, void *to, size_t size), SYS_read, file, to, size)
FORWARD(ssize_t, pread, (int file, void *to, size_t size, off_t at), SYS_pread64, file, to, size, at)
FORWARD(off_t, lseek, (int file, off_t by, int from), SYS_lseek, file, by, from)
FORWARD(int, stat, (const char *path, struct stat *to), SYS_newfstatat, AT_FDCWD, path, to, 0)
FORWARD(int, lstat, (const char *path, struct stat *to),
        SYS_newfstatat, AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW)
FORWARD(int, fstat, (int file, struct stat *to), SYS_newfstatat, file, "", to, AT_EMPTY_PATH)
FORWARD(ssize_t, readlink, (const char *path, char *to, size_t size),
        SYS_readlinkat, AT_FDCWD, path, to, size)
FORWARD(int, unlink, (const char *path), SYS_unlinkat, AT_FDCWD, path, 0)
FORWARD(int, link, (const char *from, const char *to), SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0)
FORWARD(int, linkat, (int from_folder, const char *from, int to_folder, const char *to, int flags),
        SYS_linkat, from_folder, from, to_folder, to, flags)
FORWARD(int, rename, (const char *from, const char *to), SYS_renameat, AT_FDCWD, from, AT_FDCWD, to)
FORWARD(int, renameat2,
        (int from_folder, const char *from, int to_folder, const char *to, unsigned flags),
        SYS_renameat2, from_folder, from, to_folder, to, flags)
FORWARD(int, mincore, (void *start, size_t size, unsigned char *to), SYS_mincore, start, size, to)
FORWARD(int, uname, (struct utsname *to), SYS_uname, to)
FORWARD(pid_t, getpid, (void), SYS_getpid)
FORWARD(pid_t, gettid, (void), SYS_gettid)
FORWARD(int, sigpending, (sigset_t *to), SYS_rt_sigpending, to, KERNEL_SIGSET_BYTES)
FORWARD(uid_t, getuid, (void), SYS_getuid)
FORWARD(uid_t, geteuid, (void), SYS_geteuid)
// clang-format on

int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return syscall(SYS_rt_sigprocmask, how, set, old, KERNEL_SIGSET_BYTES) == 0 ? 0 : errno;
}

int sigemptyset(sigset_t *set) {
    memset(set, 0, sizeof *set);
    return 0;
}

int sigaddset(sigset_t *set, int number) {
    *set = signal_set(signal_bits(set) | signal_bit(number));
    return 0;
}

int sigismember(const sigset_t *set, int number) {
    return (signal_bits(set) & signal_bit(number)) != 0;
}

// How far the program's clocks are ahead of the kernel's.
static _Atomic uint64_t skews_ns[CLOCK_MONOTONIC + 1];

// Callers take it that a clock can be read, so one that a sandbox forbids stands at 0.
static uint64_t kernel_clock_ns(clockid_t clock) {
    struct timespec time = {0};
    syscall(SYS_clock_gettime, clock, &time);
    return timespec_ns(time);
}

void runtime_align_clocks(int (*read_programs_clock)(clockid_t, struct timespec *)) {
    int saved_errno = errno;
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
        struct timespec time;
        uint64_t before_ns = kernel_clock_ns(clock);
        if (!before_ns || read_programs_clock(clock, &time) != 0)
            continue;
        uint64_t programs_ns = timespec_ns(time), after_ns = kernel_clock_ns(clock);
        skews_ns[clock] =
            before_ns <= programs_ns && programs_ns <= after_ns ? 0 : programs_ns - after_ns;
    }
    errno = saved_errno;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    bool may_be_skewed = clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
    *time = ns_timespec(kernel_clock_ns(clock) + (may_be_skewed ? skews_ns[clock] : 0));
    return 0;
}

// Compiled code, zlib's and protobuf-c's included, calls these when it finds itself broken.
__attribute__((noreturn)) void __stack_chk_fail(void);
__attribute__((noreturn)) void __assert_fail(const char *, const char *, unsigned, const char *);

void __stack_chk_fail(void) {
    __builtin_trap();
}

void __assert_fail(const char *claim, const char *file, unsigned line, const char *function) {
    (void)claim, (void)file, (void)line, (void)function;
    __builtin_trap();
}
