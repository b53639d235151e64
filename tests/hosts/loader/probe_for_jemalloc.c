// Looks for jemalloc's own functions, as folly and BoringSSL do, and uses them on malloc's memory.
#include "tests/hosts/hazard.h"

#include <malloc.h>

NAMED static void *allocate_for_sized_free(size_t bytes) {
    return keep(malloc(bytes));
}

int main(void) {
    void (*sdallocx)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "sdallocx");
    size_t (*nallocx)(size_t, int) = dlsym(RTLD_DEFAULT, "nallocx");
    CHECK(sdallocx && nallocx);
    for (size_t bytes = 1; bytes <= SURE_BYTES; bytes += bytes / 2 + 1) {
        size_t usable_bytes = nallocx(bytes, 0);
        for (int i = 0; i < 20; i++) {
            void *block = allocate_for_sized_free(bytes);
            CHECK(malloc_usable_size(block) == usable_bytes);
            sdallocx(block, i % 2 ? bytes : usable_bytes, 0);
        }
        printf("%zu takes %zu\n", bytes, usable_bytes);
    }
    hold();
}
