// Sleeps, computes and waits for locks, for so many rounds, and prints how long each took.
#include "tests/hosts/time/spend.h"

#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t mutex_is_held, rwlock_is_held, turn_is_over;
static int rounds;
static int64_t long_ns, short_ns, computing_ns, mutex_ns, rwlock_ns;

#define TIMED(total, call)                          \
    do {                                            \
        int64_t start = now_on(CLOCK_MONOTONIC);    \
        call;                                       \
        (total) += now_on(CLOCK_MONOTONIC) - start; \
    } while (0)

NAMED static void sleep_long(void) {
    usleep(60000);
}

NAMED static void sleep_short(void) {
    usleep(25000);
}

NAMED static void compute(void) {
    burn(15 * MS);
}

NAMED static void want_mutex(void) {
    pthread_mutex_lock(&mutex);
}

NAMED static void want_rwlock(void) {
    pthread_rwlock_rdlock(&rwlock);
}

NAMED static void *sleeper(void *nothing) {
    for (int i = 0; i < rounds; i++) {
        TIMED(long_ns, sleep_long());
        TIMED(computing_ns, compute());
        TIMED(short_ns, sleep_short());
    }
    return nothing;
}

NAMED static void *holder(void *nothing) {
    for (int i = 0; i < rounds; i++) {
        pthread_mutex_lock(&mutex);
        sem_post(&mutex_is_held);
        usleep(70000);
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_wrlock(&rwlock);
        sem_post(&rwlock_is_held);
        usleep(30000);
        pthread_rwlock_unlock(&rwlock);
        sem_wait(&turn_is_over);
    }
    return nothing;
}

NAMED static void *waiter(void *nothing) {
    for (int i = 0; i < rounds; i++) {
        sem_wait(&mutex_is_held);
        TIMED(mutex_ns, want_mutex());
        pthread_mutex_unlock(&mutex);
        sem_wait(&rwlock_is_held);
        TIMED(rwlock_ns, want_rwlock());
        pthread_rwlock_unlock(&rwlock);
        sem_post(&turn_is_over);
    }
    return nothing;
}

NAMED static void *idle(void *nothing) {
    pthread_mutex_lock(&idle_mutex);
    while (pthread_cond_wait(&never, &idle_mutex) == 0) {
    }
    return nothing;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    rounds = atoi(argv[1]);
    sem_init(&mutex_is_held, 0, 0);
    sem_init(&rwlock_is_held, 0, 0);
    sem_init(&turn_is_over, 0, 0);
    start_named("idle", idle, NULL);
    pthread_t threads[] = {start_named("sleeper", sleeper, NULL),
                           start_named("holder", holder, NULL),
                           start_named("waiter", waiter, NULL)};
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("{\"sleep_long\": %ld, \"sleep_short\": %ld, \"compute\": %ld, \"want_mutex\": %ld, "
           "\"want_rwlock\": %ld}\n",
           long_ns, short_ns, computing_ns, mutex_ns, rwlock_ns);
    return 0;
}
