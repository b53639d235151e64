#include "dump/self/thread_census.h"

#include "dump/base/line_reader.h"
#include "dump/runtime/signal_bits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_uint own_begun, own_ended;

void census_own_thread_begins(void) {
    own_begun++;
}

void census_own_thread_ends(void) {
    own_ended++;
}

void census_restart(void) {
    own_begun = own_ended = 0;
}

// A directory has a link for each directory in it, and two more.
unsigned census_count_threads(void) {
    struct stat tasks;
    bool is_known = stat("/proc/self/task", &tasks) == 0;
    return is_known && tasks.st_nlink > 2 ? (unsigned)tasks.st_nlink - 2 : 0;
}

// One of ours that is just starting or ending passes for the program's, which only puts the answer
// off until the next call.
bool census_finds_later_threads(void) {
    unsigned ended = own_ended, own = own_begun - ended;
    return census_count_threads() > 1 + own || own_ended != ended;
}

uint64_t census_signals_for_any_thread(void) {
    static const char KEY[] = "ShdPnd:\t";
    uint64_t signals = 0;
    struct line_reader reader = {.file = open("/proc/self/status", O_RDONLY | O_CLOEXEC)};
    for (char line[64]; line_reader_next(&reader, line, sizeof line);)
        if (strncmp(line, KEY, strlen(KEY)) == 0)
            signals = strtoull(line + strlen(KEY), NULL, 16);
    return signals;
}

// In the form that wait gives, or -1 if the first thread is alive.
static int first_threads_status(void) {
    enum { FIELDS_FROM_STATE_TO_STATUS = 49 };
    int status = -1;
    struct line_reader reader = {.file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC)};
    for (char line[2048]; line_reader_next(&reader, line, sizeof line);) {
        const char *field = strrchr(line, ')');
        if (!field || strncmp(field, ") Z", 3) != 0)
            continue;
        for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_STATUS; i++)
            field = strchr(field + 1, ' ');
        status = field ? (int)strtoull(field, NULL, 10) : 0;
    }
    return status;
}

void census_end_deserted_process(void) {
    // The link goes with the first thread. Until then, opening a file could disturb the program.
    if (readlink("/proc/self/exe", &(char){0}, 1) >= 0 || errno != ENOENT ||
        census_count_threads() != 2)
        return;
    int status = first_threads_status();
    if (status < 0)
        return;
    if (WIFSIGNALED(status)) {
        const uint64_t default_action[4] = {0}, fatal = signal_bit(WTERMSIG(status));
        syscall(SYS_rt_sigaction, WTERMSIG(status), default_action, NULL, KERNEL_SIGSET_BYTES);
        syscall(SYS_tgkill, getpid(), gettid(), WTERMSIG(status));
        syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &fatal, NULL, KERNEL_SIGSET_BYTES);
    }
    syscall(SYS_exit_group, WEXITSTATUS(status));
}
