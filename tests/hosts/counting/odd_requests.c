// Makes empty, impossible and in-place requests, and prints what came of each.
#include "tests/hosts/hazard.h"

#include <malloc.h>

#define SHOW(call) (errno = 0, show(#call, keep(call)))

// Volatile, so that the compiler neither warns of them nor answers for the allocator.
static volatile size_t zero = 0, too_many = SIZE_MAX, half = SIZE_MAX / 2 + 1, odd = 24;
static volatile size_t beyond_memory = (size_t)1 << 60;

static void *show(const char *call, void *block) {
    int error = errno;
    printf("%s: %s, errno %d\n", call, block ? "a block" : "null", block ? 0 : error);
    return block;
}

NAMED static void ask_for_nothing(void) {
    SHOW(malloc(zero));
    SHOW(calloc(zero, 8));
    SHOW(realloc(keep(NULL), zero));
}

NAMED static void ask_for_odd_alignments(void) {
    free(SHOW(aligned_alloc(odd, SURE_BYTES)));
    free(SHOW(aligned_alloc(zero, SURE_BYTES)));
    free(SHOW(memalign(odd, SURE_BYTES)));
}

NAMED static void ask_the_impossible(void) {
    SHOW(malloc(too_many));
    SHOW(malloc(beyond_memory));
    SHOW(calloc(half, 2));
    SHOW(calloc(half + SURE_BYTES, 2));
    SHOW(reallocarray(NULL, half + SURE_BYTES, 2));
    SHOW(memalign(too_many, SURE_BYTES));
    SHOW(memalign(half, SURE_BYTES));
    SHOW(valloc(too_many));
    void *block = NULL;
    printf("%d ", posix_memalign(&block, odd, SURE_BYTES));
    printf("%d ", posix_memalign(&block, 4, SURE_BYTES));
    printf("%d\n", posix_memalign(&block, 64, too_many));
    CHECK(!block);
}

NAMED static void fail_to_grow(void *block) {
    size_t (*xallocx)(void *, size_t, size_t, int) = dlsym(RTLD_DEFAULT, "xallocx");
    void *(*rallocx)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "rallocx");
    SHOW(realloc(keep(block), too_many));
    SHOW(realloc(keep(block), beyond_memory));
    if (rallocx) {
        CHECK(!rallocx(block, beyond_memory, 0) && errno == ENOMEM);
        CHECK(xallocx(block, beyond_memory, 0, 0) == SURE_BYTES);
    }
}

NAMED static void shrink_in_place(void) {
    size_t (*xallocx)(void *, size_t, size_t, int) = dlsym(RTLD_DEFAULT, "xallocx");
    if (xallocx)
        CHECK(xallocx(keep(malloc(2 * SURE_BYTES)), SURE_BYTES, 0, 0) == SURE_BYTES);
}

NAMED static void free_by_realloc(void) {
    SHOW(realloc(hold(), zero));
}

NAMED static void survive_failures(void) {
    fail_to_grow(hold());
}

NAMED static void free_after_failures(void) {
    void *block = hold();
    fail_to_grow(block);
    free(block);
}

int main(void) {
    puts("standard output has its buffer now");
    ask_for_nothing();
    ask_for_odd_alignments();
    ask_the_impossible();
    survive_failures();
    free_after_failures();
    shrink_in_place();
    free_by_realloc();
}
