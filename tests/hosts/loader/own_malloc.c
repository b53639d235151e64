// Brings its own malloc, which the loader prefers to a preloaded one.
#include "tests/hosts/hazard.h"

#include <stdatomic.h>

enum { HEADER_BYTES = 16 };
static _Alignas(HEADER_BYTES) char heap[64 << 20];
static atomic_size_t used_bytes;

static void *carve(size_t bytes) {
    size_t start = atomic_fetch_add(&used_bytes, (bytes / HEADER_BYTES + 2) * HEADER_BYTES);
    CHECK(used_bytes <= sizeof heap);
    memcpy(heap + start, &bytes, sizeof bytes);
    return heap + start + HEADER_BYTES;
}

void *malloc(size_t bytes) {
    return carve(bytes);
}

void *calloc(size_t count, size_t bytes) {
    return carve(count * bytes);
}

void free(void *block) {
    CHECK(!block || ((char *)block > heap && (char *)block < heap + sizeof heap));
}

void *realloc(void *block, size_t bytes) {
    void *moved = carve(bytes);
    if (block) {
        size_t old_bytes;
        memcpy(&old_bytes, (char *)block - HEADER_BYTES, sizeof old_bytes);
        memcpy(moved, block, old_bytes < bytes ? old_bytes : bytes);
    }
    return moved;
}

int main(void) {
    hold();
    free(keep(reallocarray(keep(malloc(8)), 8, 8)));
    dump_by_signal(SIGUSR2, ".");
    puts("done");
}
