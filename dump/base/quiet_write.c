#include "dump/base/quiet_write.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct stat first_stderr;
static bool has_stderr;

static int write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        long written = syscall(SYS_write, descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int quiet_write(int descriptor, const void *bytes, size_t size) {
    sigset_t signals, usual_mask, already_pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &usual_mask);
    sigpending(&already_pending);
    int error = write_all(descriptor, bytes, size);
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&already_pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        syscall(SYS_rt_sigtimedwait, &signals, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static bool stat_stderr(struct stat *status) {
    return syscall(SYS_newfstatat, STDERR_FILENO, "", status, AT_EMPTY_PATH) == 0;
}

void warnings_init(void) {
    has_stderr = stat_stderr(&first_stderr);
}

void warn_user(const char *format, ...) {
    int saved_errno = errno;
    char line[768] = "heaptally: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length++] = '\n';
    struct stat now;
    if (has_stderr && stat_stderr(&now) && now.st_dev == first_stderr.st_dev &&
        now.st_ino == first_stderr.st_ino)
        quiet_write(STDERR_FILENO, line, length);
    errno = saved_errno;
}

const char *error_text(int error) {
    const char *text = strerrordesc_np(error);
    return text ? text : "unknown error";
}
