// loops KIND [iterations=N] [threads=N] [frames=N] [largest=BYTES]: times one loop of C calls.
#include "workload.h"

#include <semaphore.h>
#include <sys/mman.h>

static long largest;

NAMED static void pair(struct worker *worker, long iterations) {
    (void)worker;
    for (long i = 0; i < iterations; i++)
        free(keep(malloc(64)));
}

NAMED static void slots(struct worker *worker, long iterations) {
    churn_slots(worker, iterations, largest);
}

// A buffer grows by half at each step, and starts again when it passes the largest size.
NAMED static void grow(struct worker *worker, long iterations) {
    (void)worker;
    void *buffer = NULL;
    for (long i = 0, size = 16; i < iterations; i++, size += size / 2) {
        if (size > largest) {
            free(buffer);
            buffer = NULL;
            size = 16;
        }
        buffer = keep(realloc(buffer, size));
    }
    free(buffer);
}

// Batches are large and many, so that the threads seldom wait for each other.
enum { BATCH = 1024, BATCHES = 32 };
static void *queue[BATCHES][BATCH];
static sem_t empty_batches, full_batches;

// Thread 0 allocates and thread 1 frees. An object is two iterations, one on each.
NAMED static void hand_off(struct worker *worker, long iterations) {
    int is_producer = worker->index == 0;
    for (long batch = 0; batch < iterations / BATCH; batch++) {
        void **objects = queue[batch % BATCHES];
        CHECK(sem_wait(is_producer ? &empty_batches : &full_batches) == 0);
        if (is_producer)
            for (int i = 0; i < BATCH; i++)
                objects[i] = keep(malloc(8 + i % 257));
        else
            for (int i = 0; i < BATCH; i++)
                free(objects[i]);
        CHECK(sem_post(is_producer ? &full_batches : &empty_batches) == 0);
    }
}

NAMED static void label(struct worker *worker, long iterations) {
    (void)worker;
    static const char *const REQUESTS[] = {"3f2b8c1e-7a44-4d0b-9c55-0e6a1d2f4b70",
                                           "b91d04a7-52ce-4e83-a1f6-77c3e9058d21"};
    for (long i = 0; i < iterations; i++) {
        CHECK(heaptally_label_push("request", REQUESTS[i & 1]) == 0);
        heaptally_label_pop();
    }
}

// The pages are never touched, which leaves the kernel the least to do.
NAMED static void map(struct worker *worker, long iterations) {
    (void)worker;
    enum { BYTES = 256 << 10 };
    for (long i = 0; i < iterations; i++) {
        void *start = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(start != MAP_FAILED && munmap(start, BYTES) == 0);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*loop)(struct worker *, long);
    } KINDS[] = {{"pair", pair},   {"slots", slots}, {"grow", grow}, {"hand-off", hand_off},
                 {"label", label}, {"map", map},     {NULL, NULL}};
    CHECK(argc > 1);
    int kind = 0;
    while (KINDS[kind].name && strcmp(KINDS[kind].name, argv[1]) != 0)
        kind++;
    CHECK(KINDS[kind].loop);
    largest = argument(argv, "largest", 264);
    CHECK(sem_init(&empty_batches, 0, BATCHES) == 0 && sem_init(&full_batches, 0, 0) == 0);
    time_loop(argv, KINDS[kind].loop);
}
