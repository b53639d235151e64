// Under a limit on address space, allocates until it is refused, carries on, and recovers.
#include "tests/hosts/hazard.h"

NAMED static void **fill(size_t bytes, void **chain, long *count) {
    for (void **block; (block = malloc(bytes)); ++*count) {
        *block = chain;
        chain = block;
    }
    return chain;
}

int main(void) {
    long large_blocks = 0, small_blocks = 0;
    hold();
    void **chain = fill(1 << 20, NULL, &large_blocks);
    chain = fill(4096, chain, &small_blocks);
    heaptally_dump("when_full"); // may fail
    while (chain) {
        void **next = *chain;
        free(chain);
        chain = next;
    }
    record("room_mib", large_blocks);
    puts("done");
}
