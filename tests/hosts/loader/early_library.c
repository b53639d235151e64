// A library whose constructor runs before the profiler's. It allocates, forks and starts a thread.
#include "tests/hosts/hazard.h"

#include <semaphore.h>

static void *blocks[3];
static pthread_t thread;
static sem_t thread_has_allocated, main_has_begun;

NAMED static void *allocate_early(void) {
    return keep(malloc(SURE_BYTES));
}

NAMED static void *early_thread(void *unused) {
    blocks[1] = allocate_early();
    CHECK(sem_post(&thread_has_allocated) == 0);
    while (sem_trywait(&main_has_begun) != 0)
        churn(100);
    blocks[2] = hold();
    return unused;
}

__attribute__((constructor)) static void start_early(void) {
    blocks[0] = allocate_early();
    pid_t child = fork_child();
    if (child == 0) {
        free(blocks[0]);
        _exit(0);
    }
    expect_success(child);
    CHECK(sem_init(&thread_has_allocated, 0, 0) == 0 && sem_init(&main_has_begun, 0, 0) == 0);
    thread = start_thread(early_thread, NULL);
    CHECK(sem_wait(&thread_has_allocated) == 0);
}

void end_early_thread(void) {
    CHECK(sem_post(&main_has_begun) == 0);
    join_thread(thread);
}

void free_early_blocks(void) {
    for (int i = 0; i < 3; i++)
        free(blocks[i]);
}
