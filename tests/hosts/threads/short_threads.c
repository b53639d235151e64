// Runs 10,000 short threads whose thread-local destructors allocate and free in every round, and
// records how much the process grew after the first 1,000.
#include "tests/hosts/hazard.h"

#include <limits.h>
#include <sys/prctl.h>

enum { THREADS = 10000, BLOCK_BYTES = 4096 };
static pthread_key_t key;

NAMED static int *allocate_round(int rounds_left) {
    int *block = malloc(BLOCK_BYTES);
    CHECK(block);
    *block = rounds_left;
    return block;
}

NAMED static void destroy_late(void *block) {
    int rounds_left = *(int *)block;
    free(block);
    if (rounds_left)
        CHECK(pthread_setspecific(key, allocate_round(rounds_left - 1)) == 0);
}

static void *live_briefly(void *unused) {
    heaptally_label_push("never", "popped");
    CHECK(pthread_setspecific(key, allocate_round(PTHREAD_DESTRUCTOR_ITERATIONS - 1)) == 0);
    return unused;
}

int main(void) {
    // Where they are always on, the kernel may at any time turn a few pages into 2 MiB.
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    CHECK(pthread_key_create(&key, destroy_late) == 0);
    long before_kib = 0;
    for (int i = 0; i < THREADS; i++) {
        if (i == 1000)
            before_kib = status_field("RssAnon");
        join_thread(start_thread(live_briefly, NULL));
    }
    record("growth_kib", status_field("RssAnon") - before_kib);
    puts("done");
}
