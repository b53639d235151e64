// Preloaded into the command: kills process $VICTIM just before pread call number $READS.
#include "host.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    CHECK(text);
    return atoi(text);
}

ssize_t pread64(int file, void *buffer, size_t size, off64_t offset) {
    static int reads;
    if (++reads == number_in("READS")) {
        struct pollfd victim = {.fd = syscall(SYS_pidfd_open, number_in("VICTIM"), 0),
                                .events = POLLIN};
        CHECK(victim.fd >= 0 && kill(number_in("VICTIM"), SIGKILL) == 0);
        CHECK(poll(&victim, 1, -1) == 1);
    }
    return syscall(SYS_pread64, file, buffer, size, offset);
}
