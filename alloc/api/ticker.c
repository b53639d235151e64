#include "alloc/api/ticker.h"

#include "alloc/base/first_thread.h"
#include "alloc/base/own_work.h"
#include "dump/base/clock.h"
#include "dump/runtime/raw_thread.h"
#include "dump/self/thread_census.h"
#include "sampler/ledger/ledger.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

struct ticker {
    pthread_t thread;
    pid_t thread_id;
    uint64_t run; // of the process that has the thread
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

// glibc ends a process when its last thread ends, and counts a ticker's. So once main has called
// pthread_exit, a ticker has to find out when the program has no thread left, and end too.
static bool program_threads_remain(void) {
    return !first_thread_has_ended() || census_finds_later_threads();
}

// False if it is time to end instead. It wakes each second to see whether the program has gone.
static bool wait_until(struct ticker *ticker, uint64_t turn_ns) {
    for (uint64_t now_ns; (now_ns = clock_ns(CLOCK_MONOTONIC)) < turn_ns;) {
        struct timespec deadline =
            ns_timespec(turn_ns - now_ns < NS_PER_SECOND ? turn_ns : now_ns + NS_PER_SECOND);
        if (!program_threads_remain() ||
            sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &deadline) == 0)
            return false;
    }
    return sem_trywait(&ticker->stop) != 0;
}

static void tick_until_stopped(struct ticker *ticker) {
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

static void *thread_main(void *ticker) {
    own_ticker = ticker;
    own_ticker->thread_id = gettid();
    prctl(PR_SET_NAME, "heaptally tick");
    census_own_thread_begins();
    tick_until_stopped(ticker);
    census_own_thread_ends();
    return NULL;
}

// Returns 0 or an errno value. The thread has every signal blocked, so it takes none of the
// program's.
static int start_thread(struct ticker *ticker) {
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    int error = pthread_attr_setsigmask_np(&attributes, &all);
    if (!error)
        error = pthread_create(&ticker->thread, &attributes, thread_main, ticker);
    pthread_attr_destroy(&attributes);
    return error;
}

struct ticker *ticker_start(uint64_t interval_ns, void (*tick)(void *context), void *context) {
    struct ticker *ticker = malloc(sizeof *ticker);
    if (!ticker)
        return NULL;
    *ticker = (struct ticker){
        .run = ledger->run,
        .interval_ns = interval_ns,
        .tick = tick,
        .context = context,
    };
    sem_init(&ticker->stop, 0, 0);
    int error = start_thread(ticker);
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
    if (sampler_is_running() && ticker->run == ledger->run) {
        sem_post(&ticker->stop);
        int state = own_work_begin();
        pthread_join(ticker->thread, NULL);
        await_thread_removal(ticker->thread_id);
        own_work_end(state);
    }
    ticker_free(ticker);
}
