// Takes its memory from an allocator under other names, as with Rust's jemallocator or mimalloc.
#include "tests/hosts/hazard.h"

enum { HEAP_BYTES = 96 << 20 };

NAMED void *mi_malloc(size_t bytes) {
    return map_between_guards(bytes, PROT_READ | PROT_WRITE);
}

int main(void) {
    memset(mi_malloc(HEAP_BYTES), 1, HEAP_BYTES);
    puts("done");
}
