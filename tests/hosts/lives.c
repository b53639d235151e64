// lives ROUNDS [pause]: allocates objects with known lives. With `pause`, it does the same again
// for each line of input.
#include "tests/hosts/host.h"

#include <pthread.h>
#include <unistd.h>

enum { QUEUE_LENGTH = 1000, NAP_US = 30000 };

static long rounds;

NAMED static void scratch(void) {
    free(keep(malloc(200)));
}

NAMED static void enqueue(void **slot) {
    free(*slot);
    *slot = keep(malloc(200));
}

NAMED static void *make_text(size_t size) {
    return keep(malloc(size));
}

// One text in four is freed at once, and the others after one more allocation.
NAMED static void use_text(long round) {
    void *text = make_text(100 + round % 901);
    if (round % 4)
        scratch();
    free(text);
}

// Each of the three objects ends as the thread's latest allocation.
NAMED static void grow_buffer(void) {
    free(keep(realloc(keep(realloc(keep(malloc(64)), 128)), 256)));
}

NAMED static void keep_for_good(void) {
    keep(malloc(48));
}

NAMED static void hold_over_nap(void) {
    void *block = keep(malloc((size_t)32 << 20));
    usleep(NAP_US);
    free(block);
}

static void *handed;
static pthread_barrier_t turn;

static void *free_handed(void *unused) {
    pthread_barrier_wait(&turn);
    free(handed);
    return unused;
}

NAMED static void hand_over(void) {
    pthread_t thread;
    CHECK(pthread_barrier_init(&turn, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, free_handed, NULL) == 0);
    handed = keep(malloc(300));
    pthread_barrier_wait(&turn);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void work(void) {
    static void *queue[QUEUE_LENGTH];
    for (long round = 0; round < rounds; round++) {
        enqueue(&queue[round % QUEUE_LENGTH]);
        use_text(round);
        grow_buffer();
        if (round % 10 == 0)
            keep_for_good();
    }
    hold_over_nap();
}

int main(int argc, char **argv) {
    rounds = strtol(argv[1], NULL, 10);
    work();
    if (argc > 2)
        hand_over();
    while (argc > 2 && !feof(stdin)) {
        pause_at("done");
        work();
    }
}
