// Checks that it and its child have one thread between dumps, and that glibc never learns of
// another. It defines functions that a dump might call, in a way that needs glibc's state for a
// thread.
#include "tests/hosts/hazard.h"

#include <sys/single_threaded.h>
#include <sys/syscall.h>

static _Thread_local volatile int mark = 42;

int close(int descriptor) {
    CHECK(mark == 42 && gettid() == getpid());
    return (int)syscall(SYS_close, descriptor);
}

size_t strlen(const char *text) {
    CHECK(mark == 42);
    const volatile char *end = text;
    while (*end)
        end++;
    return end - text;
}

static void dump_and_count_threads(void) {
    CHECK(status_field("Threads") == 1);
    dump_by_signal(SIGUSR2, ".");
    while (status_field("Threads") > 1)
        usleep(1000);
    CHECK(__libc_single_threaded);
}

int main(void) {
    hold();
    dump_and_count_threads();
    pid_t child = fork_child();
    dump_and_count_threads();
    if (child != 0)
        expect_success(child);
}
