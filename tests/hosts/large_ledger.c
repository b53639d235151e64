// Fills the ledger with 32,768 stacks, some with labels, freed objects or mappings. It writes a
// dump, "streamed", and a snapshot of the same heap, "whole". Then it dumps "busy" while more
// stacks come.
#include "tests/hosts/hazard.h"

enum { LEVELS = 16, STACKS = 1 << (LEVELS - 1) };

NAMED static void allocate(unsigned path) {
    if (path % 7 == 0)
        heaptally_label_push("tenant",
                             path % 2 ? "odd" : "a value that needs more than one record");
    keep(malloc(100 + path % 50));
    if (path % 5 == 0)
        free(keep(malloc(300)));
    if (path % 1000 == 0)
        CHECK(mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    if (path % 7 == 0)
        heaptally_label_pop();
}

static void turn_aside(unsigned path, int level);

NAMED static void turn(unsigned path, int level) {
    if (level == LEVELS)
        allocate(path);
    else
        (path >> level & 1 ? turn_aside : turn)(path, level + 1);
}

NAMED static void turn_aside(unsigned path, int level) {
    turn(path, level);
}

static void *allocate_from(void *first) {
    for (unsigned path = 0; path < STACKS; path++)
        turn(*(unsigned *)first + path, 0);
    return NULL;
}

int main(void) {
    allocate_from(&(unsigned){0});
    long before_kib = status_field("VmRSS");
    CHECK(heaptally_set_rate(0) == 0); // the two must show the same heap
    dump("streamed");
    long streamed_kib = status_field("VmHWM") - before_kib;
    CHECK(heaptally_snapshot_write(heaptally_snapshot_take(), "whole") == 0);
    printf("%ld %ld\n", streamed_kib, status_field("VmHWM") - before_kib);

    CHECK(heaptally_set_rate(1) == 0);
    unsigned first = STACKS;
    pthread_t thread = start_thread(allocate_from, &first);
    dump("busy");
    join_thread(thread);
}
