// What the workloads share: arguments, figures, a stack of chosen depth and a timed loop.
#pragma once

#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

// The value of a NAME=NUMBER argument.
static inline long argument(char **argv, const char *name, long absent) {
    size_t length = strlen(name);
    for (argv++; *argv; argv++)
        if (!strncmp(*argv, name, length) && (*argv)[length] == '=')
            return strtol(*argv + length + 1, NULL, 10);
    return absent;
}

static inline void report(const char *figure, double value) {
    printf("figure %s %.17g\n", figure, value);
}

static inline double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// A line such as "Rss: 12 kB" of a file in /proc, in bytes.
static inline double proc_bytes(const char *path, const char *key) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    char line[256];
    do
        CHECK(fgets(line, sizeof line, file));
    while (strncmp(line, key, strlen(key)) != 0);
    fclose(file);
    return strtod(line + strlen(key), NULL) * 1024;
}

// One multiply and one add, so that the loop dilutes the allocator's time as little as it can.
// Use the high bits.
static inline uint64_t next_random(uint64_t state) {
    return state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

// Stacks ------------------------------------------------------------------------------------------

#define USUAL_FRAMES 30

// Distinct functions with frames of several sizes: recursion would flatter an unwinder's cache.
#define FRAME(name, next, local_bytes)                                         \
    NAMED static void name(long frames, void (*work)(void *), void *context) { \
        char locals[local_bytes];                                              \
        keep(locals);                                                          \
        if (frames > 1)                                                        \
            next(frames - 1, work, context);                                   \
        else                                                                   \
            work(context);                                                     \
    }
#define FOUR_FRAMES(name, next)    \
    FRAME(name##_3, next, 24)      \
    FRAME(name##_2, name##_3, 200) \
    FRAME(name##_1, name##_2, 8)   \
    FRAME(name, name##_1, 72)
#define SIXTEEN_FRAMES(name, next)  \
    FOUR_FRAMES(name##_d, next)     \
    FOUR_FRAMES(name##_c, name##_d) \
    FOUR_FRAMES(name##_b, name##_c) \
    FOUR_FRAMES(name, name##_b)
#define TOO_DEEP(frames, work, context) CHECK(!"the stack is deeper than the chain of functions")

SIXTEEN_FRAMES(lower, TOO_DEEP)
SIXTEEN_FRAMES(middle, lower)
// descend(frames, work, context) calls work(context) below that many more frames.
SIXTEEN_FRAMES(descend, middle)

// The timed loop ----------------------------------------------------------------------------------

struct worker {
    void (*loop)(struct worker *worker, long iterations);
    long index, iterations, frames;
    uint64_t random;
    void **slots; // SLOTS pointers, all NULL at first
    pthread_barrier_t *barrier;
    pthread_t thread;
    double started_ns, ended_ns;
};

#define SLOTS 1024

// callgrind counts from the call of the first to the call of the second.
NAMED static double timing_starts(void) {
    return now_ns();
}

NAMED static double timing_ends(void) {
    return now_ns();
}

NAMED static void warm_up_and_time(void *context) {
    struct worker *worker = (struct worker *)context;
    worker->loop(worker, worker->iterations / 4);
    pthread_barrier_wait(worker->barrier);
    if (worker->index == 0)
        worker->started_ns = timing_starts();
    pthread_barrier_wait(worker->barrier);
    worker->loop(worker, worker->iterations);
    pthread_barrier_wait(worker->barrier);
    if (worker->index == 0)
        worker->ended_ns = timing_ends();
    pthread_barrier_wait(worker->barrier); // a thread's exit is not timed
}

NAMED static void *run_worker(void *context) {
    struct worker *worker = (struct worker *)context;
    void *slots[SLOTS] = {0};
    worker->slots = slots;
    // The loop and the two functions above it; then either main and three frames of start-up
    // code, or two frames of the thread library.
    descend(worker->frames - 3 - (worker->index == 0 ? 4 : 2), warm_up_and_time, worker);
    for (int i = 0; i < SLOTS; i++)
        free(slots[i]);
    worker->slots = NULL;
    return NULL;
}

// Shares iterations= among threads=, main's included, each frames= deep, and reports the time of
// an iteration. Call it from main. With one thread the process stays single-threaded.
__attribute__((always_inline)) static inline void time_loop(char **argv,
                                                            void (*loop)(struct worker *, long)) {
    static struct worker workers[64];
    static pthread_barrier_t barrier;
    long threads = argument(argv, "threads", 1), iterations = argument(argv, "iterations", 1000);
    CHECK(threads >= 1 && threads <= 64);
    CHECK(pthread_barrier_init(&barrier, NULL, threads) == 0);
    for (long i = 0; i < threads; i++) {
        struct worker *worker = &workers[i];
        worker->loop = loop;
        worker->index = i;
        worker->iterations = iterations / threads;
        worker->frames = argument(argv, "frames", USUAL_FRAMES);
        worker->random = i + 1;
        worker->barrier = &barrier;
        CHECK(i == 0 || pthread_create(&worker->thread, NULL, run_worker, worker) == 0);
    }
    run_worker(&workers[0]);
    for (long i = 1; i < threads; i++)
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    report("ns", (workers[0].ended_ns - workers[0].started_ns) / (double)iterations);
}

// Loops that more than one workload runs
// -----------------------------------------------------------

// Frees a random slot and refills it with 8 to `largest` bytes, which are not touched.
__attribute__((always_inline)) static inline void churn_slots(struct worker *worker,
                                                              long iterations, uint64_t largest) {
    void **slots = worker->slots;
    uint64_t random = worker->random;
    for (long i = 0; i < iterations; i++) {
        random = next_random(random);
        void **slot = &slots[random >> 54];
        free(*slot);
        *slot = keep(malloc(8 + ((uint32_t)(random >> 22) * (largest - 7) >> 32)));
    }
    worker->random = random;
}
