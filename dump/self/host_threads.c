#include "dump/self/host_threads.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void (*report_end)(void);
static atomic_bool first_has_ended;
static atomic_uint own_started, own_ended;

static void on_first_thread_end(void *unused) {
    (void)unused;
    first_has_ended = true;
    report_end();
}

bool host_threads_watch_first(void (*on_end)(void)) {
    static pthread_key_t key;
    if (!report_end && pthread_key_create(&key, on_first_thread_end) != 0)
        return false;
    report_end = on_end;
    first_has_ended = false;
    own_started = own_ended = 0;
    return pthread_setspecific(key, &key) == 0;
}

bool host_first_thread_has_ended(void) {
    return first_has_ended;
}

// A directory has a link for each directory in it, and two more.
unsigned all_threads_count(void) {
    struct stat tasks;
    bool is_known = syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0;
    return is_known && tasks.st_nlink > 2 ? (unsigned)tasks.st_nlink - 2 : 0;
}

// The first thread stays in the kernel's count. One of ours that is just starting or ending passes
// for the host's, which only puts the answer off until the next call.
bool host_threads_remain(void) {
    if (!first_has_ended)
        return true;
    unsigned ended = own_ended, own = own_started - ended;
    return all_threads_count() > 1 + own || own_ended != ended;
}

void host_threads_exclude_own(void) {
    own_started++;
}

void host_threads_own_is_ending(void) {
    own_ended++;
}
