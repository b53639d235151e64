// A signal handler calls exit, as many do on SIGTERM, at a moment when its thread holds locks of
// jemalloc's: in the call to mmap that grows the heap. With an argument, it does so in main.
#include "tests/hosts/hazard.h"

#include <sys/syscall.h>

static volatile bool is_armed;

static void leave(int number) {
    (void)number;
    exit(0);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    if (is_armed && gettid() == getpid()) {
        is_armed = false;
        raise(SIGTERM);
    }
    return (void *)syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

int main(int argc, char **argv) {
    (void)argv;
    CHECK(signal(SIGTERM, leave) != SIG_ERR);
    hold();
    puts("leaving");
    if (argc > 1)
        raise(SIGTERM);
    is_armed = true;
    for (int i = 0; i < 10000; i++)
        keep(malloc(100000));
    return 1;
}
