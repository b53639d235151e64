// What the programs that spend known times have in common.
#pragma once

#include "tests/hosts/host.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)

static inline int64_t now_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

// Uses about so much CPU time in the calling function itself, and returns how much.
__attribute__((always_inline)) static inline int64_t burn(int64_t ns) {
    int64_t start = now_on(CLOCK_THREAD_CPUTIME_ID), used;
    do {
        for (int i = 0; i < 30000; i++)
            __asm__ volatile("");
    } while ((used = now_on(CLOCK_THREAD_CPUTIME_ID) - start) < ns);
    return used;
}

static inline pthread_t start_named(const char *name, void *(*work)(void *), void *argument) {
    pthread_t thread;
    char own_name[16];
    pthread_getname_np(pthread_self(), own_name, sizeof own_name);
    pthread_setname_np(pthread_self(), name); // inherited, so it holds from the first instruction
    CHECK(pthread_create(&thread, NULL, work, argument) == 0);
    pthread_setname_np(pthread_self(), own_name);
    return thread;
}
