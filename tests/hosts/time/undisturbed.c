// Makes the calls that a signal or a tracer would cut short, until it reads a line. It then ends,
// or with an argument replaces itself first. Its labels change all the while.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/time/spend.h"

#include <poll.h>
#include <sys/epoll.h>

static int pipe_ends[2];
static char block[256 << 10]; // more than a pipe holds, so a write blocks part of the way through
static long calls;

static void *drain(void *nothing) {
    static char sink[4096];
    for (;;)
        CHECK(read(pipe_ends[0], sink, sizeof sink) > 0);
    return nothing;
}

static void *call(void *nothing) {
    int epoll = epoll_create1(0);
    for (;; __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED)) {
        heaptally_label_push("step", "wait");
        CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) == 0);
        CHECK(poll(NULL, 0, 1) == 0);
        CHECK(nanosleep(&(struct timespec){.tv_nsec = MS}, NULL) == 0);
        heaptally_label_pop();
        CHECK(write(pipe_ends[1], block, sizeof block) == sizeof block);
    }
    return nothing;
}

NAMED static void after_exec(void) {
    burn(200 * MS);
    usleep(200000);
}

int main(int argc, char **argv) {
    if (argc == 3) {
        after_exec();
        return 0;
    }
    CHECK(pipe(pipe_ends) == 0);
    start_named("drain", drain, NULL);
    start_named("call", call, NULL);
    pause_at("ready");
    printf("%ld\n", __atomic_load_n(&calls, __ATOMIC_RELAXED));
    fflush(stdout);
    if (argc == 2)
        execl(argv[0], argv[0], "second", "life", NULL);
    return 0;
}
