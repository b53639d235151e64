// Two threads that each hold what the other wants, and one of each other kind of wait.
#include "tests/hosts/time/spend.h"

#include <semaphore.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, pool = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t robust, inheriting;
static pthread_rwlock_t journal = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work_has_come = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold;
static sem_t never;

NAMED static void *transfer(void *nothing) {
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_hold);
    pthread_rwlock_wrlock(&journal);
    return nothing;
}

NAMED static void *audit(void *nothing) {
    pthread_rwlock_wrlock(&journal);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&accounts);
    return nothing;
}

NAMED static void *wait_for_work(void *nothing) {
    pthread_mutex_lock(&pool);
    while (pthread_cond_wait(&work_has_come, &pool) == 0) {
    }
    return nothing;
}

NAMED static void *wait_a_day(void *nothing) {
    pthread_mutex_timedlock(&accounts, &(struct timespec){.tv_sec = time(NULL) + 86400});
    return nothing;
}

NAMED static void *take(void *mutex) {
    pthread_mutex_lock(mutex);
    return NULL;
}

NAMED static void *join(void *thread) {
    pthread_join(*(pthread_t *)thread, NULL);
    return NULL;
}

NAMED static void *wait_for_post(void *nothing) {
    sem_wait(&never);
    return nothing;
}

NAMED static void *spin(void *nothing) {
    burn(INT64_MAX);
    return nothing;
}

static void hold_new_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int to) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(set(&attributes, to) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
    pthread_mutex_lock(mutex);
}

int main(void) {
    hold_new_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    hold_new_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    sem_init(&never, 0, 0);
    pthread_barrier_init(&both_hold, NULL, 3);
    pthread_t first = start_named("transfer", transfer, NULL);
    start_named("audit", audit, NULL);
    pthread_barrier_wait(&both_hold);
    for (int i = 0; i < 5; i++)
        start_named("pool", wait_for_work, NULL);
    start_named("patient", wait_a_day, NULL);
    start_named("robust", take, &robust);
    start_named("inheriting", take, &inheriting);
    start_named("joiner", join, &first);
    start_named("semaphore", wait_for_post, NULL);
    start_named("spinner", spin, NULL);
    pause_at("ready");
    return 0;
}
