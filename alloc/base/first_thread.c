#include "alloc/base/first_thread.h"

#include "dump/self/thread_census.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool has_ended;
static _Thread_local bool is_first;

static void on_thread_end(void *unused) {
    (void)unused;
    has_ended = true;
}

void first_thread_watch(void) {
    static pthread_key_t key;
    static bool has_key;
    is_first = true;
    has_ended = false;
    census_restart();
    has_key = has_key || pthread_key_create(&key, on_thread_end) == 0;
    if (has_key)
        pthread_setspecific(key, &key);
}

bool first_thread_is_caller(void) {
    return is_first;
}

bool first_thread_has_ended(void) {
    return has_ended;
}
