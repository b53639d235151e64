// Threads free and realloc in one arena with no thread caches, so an address that one gives up goes
// straight to another. Each keeps its last block.
#include "tests/hosts/hazard.h"

enum { THREADS = 4, ROUNDS = 20000, BLOCK_BYTES = 96 << 10 };

NAMED static void *pass_addresses_on(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        void *block = keep(malloc(i % 2 ? 64 : BLOCK_BYTES));
        free(keep(realloc(block, i % 2 ? BLOCK_BYTES : 64)));
    }
    hold();
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(pass_addresses_on, NULL);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    puts("done");
}
