// resident [threads=N]: reports its memory while N threads wait. Each has allocated enough, from
// a deep stack, to have been sampled about eight times.
#include "workload.h"

#include <alloca.h>
#include <unistd.h>

static pthread_barrier_t all_waiting;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

// Threads take turns, so that the allocator's own memory is the same from run to run.
static void allocate_and_wait(void *unused) {
    (void)unused;
    pthread_mutex_lock(&turn);
    for (int i = 0; i < 4096; i++)
        free(keep(malloc(1024)));
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_waiting);
    pause();
}

// Stacks end at offsets spread over a page. Were they all alike, a little more use of the stack
// would cost every thread a page or none, by luck.
static void *run_thread(void *number) {
    keep(alloca(1 + (uintptr_t)number % 256 * 16));
    descend(USUAL_FRAMES - 4, allocate_and_wait, NULL);
    return NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    long threads = argument(argv, "threads", 0);
    CHECK(pthread_barrier_init(&all_waiting, NULL, threads + 1) == 0);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_thread, (void *)i) == 0);
    }
    pthread_barrier_wait(&all_waiting);
    usleep(20000); // a profiler's own thread has time to start
    report("anonymous_bytes", proc_bytes("/proc/self/smaps_rollup", "Anonymous:"));
    report("resident_bytes", proc_bytes("/proc/self/smaps_rollup", "Rss:"));
}
