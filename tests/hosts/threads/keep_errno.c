// Checks that errno survives free and every allocation that succeeds.
#include "tests/hosts/hazard.h"

#include <malloc.h>

enum { MARK = 12345 };

// The compiler believes that free leaves errno alone, so it must not see these.
NAMED static void set_mark(void) {
    errno = MARK;
}

NAMED static bool has_mark(void) {
    return errno == MARK;
}

static void *checked(void *block) {
    CHECK(keep(block) && has_mark());
    return block;
}

NAMED static void use_every_function(size_t bytes) {
    void *aligned = NULL;
    set_mark();
    CHECK(posix_memalign(&aligned, 64, bytes) == 0);
    void *blocks[] = {checked(aligned),
                      checked(realloc(checked(malloc(bytes)), 2 * bytes)),
                      checked(calloc(1, bytes)),
                      checked(aligned_alloc(64, bytes)),
                      checked(memalign(64, bytes)),
                      checked(valloc(bytes))};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        free(blocks[i]);
        CHECK(has_mark());
    }
}

// With dirty_decay_ms:0, jemalloc gives pages back inside free, which fails if one is locked.
static bool survives_failing_madvise(void) {
    void *block = keep(malloc(64 << 10));
    CHECK(mlock(block, 64 << 10) == 0);
    set_mark();
    free(block);
    return has_mark();
}

int main(void) {
    set_mark();
    for (int i = 0; i < 20000; i++) // enough to make the profiler's tables grow
        checked(malloc(100));
    for (size_t bytes = 64; bytes <= SURE_BYTES; bytes *= 2)
        use_every_function(bytes);
    record("survived", survives_failing_madvise());
    puts("done");
}
