// resident [threads=N]: reports its memory while N threads wait. Each has allocated enough, from
// a deep stack, to have been sampled about eight times.
#include "workload.h"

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

static void *run_thread(void *unused) {
    descend(USUAL_FRAMES - 4, allocate_and_wait, unused);
    return NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    long threads = argument(argv, "threads", 0);
    CHECK(pthread_barrier_init(&all_waiting, NULL, threads + 1) == 0);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_thread, NULL) == 0);
    }
    pthread_barrier_wait(&all_waiting);
    usleep(20000); // a profiler's own thread has time to start
    report("anonymous_bytes", proc_bytes("/proc/self/smaps_rollup", "Anonymous:"));
    report("resident_bytes", proc_bytes("/proc/self/smaps_rollup", "Rss:"));
}
