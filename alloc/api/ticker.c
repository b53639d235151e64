#include "alloc/api/ticker.h"

#include "dump/self/host_threads.h"
#include "dump/self/own_profile.h"
#include "dump/self/own_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

struct ticker {
    struct own_thread thread;
    pid_t owner;
    uint64_t interval_ns;
    void (*tick)(void *context);
    void *context;
    sem_t stop;
    bool stopped_itself;
};

static _Thread_local struct ticker *own_ticker;

static void ticker_free(struct ticker *ticker) {
    free(ticker->context);
    free(ticker);
}

// False if it is time to end instead. It wakes each second to see whether the host has gone.
static bool wait_until(struct ticker *ticker, uint64_t turn_ns) {
    for (uint64_t now_ns; (now_ns = clock_ns(CLOCK_MONOTONIC)) < turn_ns;) {
        struct timespec deadline =
            ns_timespec(turn_ns - now_ns < NS_PER_SECOND ? turn_ns : now_ns + NS_PER_SECOND);
        if (!host_threads_remain() || sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &deadline) == 0)
            return false;
    }
    return sem_trywait(&ticker->stop) != 0;
}

static void tick_until_stopped(void *context) {
    struct ticker *ticker = own_ticker = context;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    while (!ticker->stopped_itself) {
        uint64_t turn = (clock_ns(CLOCK_MONOTONIC) - start_ns) / ticker->interval_ns + 1;
        if (!wait_until(ticker, start_ns + turn * ticker->interval_ns))
            return;
        ticker->tick(ticker->context);
    }
    pthread_detach(pthread_self());
    ticker_free(ticker);
}

struct ticker *ticker_start(uint64_t interval_ns, void (*tick)(void *context), void *context) {
    int state = own_work_begin();
    struct ticker *ticker = malloc(sizeof *ticker);
    own_work_end(state);
    if (!ticker)
        return NULL;
    *ticker = (struct ticker){
        .thread = {.name = "heaptally tick", .run = tick_until_stopped, .context = ticker},
        .owner = getpid(),
        .interval_ns = interval_ns,
        .tick = tick,
        .context = context,
    };
    sem_init(&ticker->stop, 0, 0);
    int error = own_thread_start(&ticker->thread, true);
    if (!error)
        return ticker;
    free(ticker);
    errno = error;
    return NULL;
}

void ticker_stop(struct ticker *ticker) {
    if (ticker == own_ticker) {
        ticker->stopped_itself = true;
        return;
    }
    if (ticker->owner == getpid()) {
        sem_post(&ticker->stop);
        own_thread_join(&ticker->thread);
    }
    ticker_free(ticker);
}
