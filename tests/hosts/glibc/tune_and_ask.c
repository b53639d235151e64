// Uses the calls with which programs tune and question glibc's malloc, and checks what each means.
#include "tests/hosts/hazard.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/prctl.h>

#define MIB ((size_t)1 << 20)
enum { BLOCK_COUNT = 32768, BLOCK_BYTES = 2000, HELD_MIB = 64 };

void *__libc_malloc(size_t bytes);
void __libc_free(void *block);

static void *blocks[BLOCK_COUNT];

static void fill(void) {
    for (int i = 0; i < BLOCK_COUNT; i++)
        blocks[i] = keep(memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES));
}

// The few that stay keep glibc from shrinking its heap by itself.
static void free_nearly_all(void) {
    for (int i = 0; i < BLOCK_COUNT; i++)
        if (i % 1000 != 999 && i != BLOCK_COUNT - 1)
            free(blocks[i]);
}

static bool is_about(size_t bytes, size_t mib) {
    return bytes + 3 * MIB > mib * MIB && bytes < (mib + 3) * MIB;
}

static size_t resident_bytes(void) {
    return status_field("RssAnon") * 1024;
}

static void ask(void) {
    fill();
    void *large = hold();
    struct mallinfo2 full = mallinfo2();
    CHECK(is_about(full.uordblks + full.hblkhd - SURE_BYTES, HELD_MIB));
    CHECK(full.arena == full.uordblks + full.fordblks);
    free(large);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    CHECK(is_about(mallinfo().uordblks, HELD_MIB));

    FILE *xml = fopen("info.xml", "we");
    CHECK(xml && malloc_info(0, xml) == 0 && malloc_info(1, xml) != 0 && fclose(xml) == 0);
    CHECK(freopen("stats.txt", "w", stderr));
    malloc_stats();
    free_nearly_all();
    CHECK(is_about(mallinfo2().uordblks, 0));
}

static void trim(void) {
    size_t before = resident_bytes();
    fill();
    free_nearly_all();
    CHECK(resident_bytes() > before + HELD_MIB * MIB / 2);
    CHECK(malloc_trim(0) == 1);
    CHECK(resident_bytes() < before + HELD_MIB * MIB / 8);
}

// The test has jemalloc give pages back at once, unless it is told to keep them.
static void keep_pages(void) {
    CHECK(mallopt(M_TRIM_THRESHOLD, -1) == 1 && mallopt(M_MMAP_MAX, 0) == 1);
    CHECK(mallopt(M_ARENA_MAX, 2) == 1);
    size_t before = resident_bytes();
    fill();
    for (int i = 0; i < BLOCK_COUNT; i++)
        free(blocks[i]);
    CHECK(resident_bytes() > before + HELD_MIB * MIB / 2);
}

static void odd_names(void) {
    free(keep(__libc_malloc(SURE_BYTES)));
    __libc_free(hold());
    for (volatile size_t alignment = 0; alignment < 100; alignment += 12) {
        void *block = keep(memalign(alignment, 100));
        CHECK(block && (alignment < 65 || (uintptr_t)block % 128 == 0));
        free(block);
    }
    // C23's, which glibc has from 2.43 on.
    void (*free_sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
    void (*free_aligned)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    if (is_profiled()) {
        free_sized(hold(), SURE_BYTES);
        free_aligned(keep(aligned_alloc(256, SURE_BYTES)), 256, SURE_BYTES);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    (strcmp(argv[1], "ask") == 0    ? ask
     : strcmp(argv[1], "trim") == 0 ? trim
     : strcmp(argv[1], "keep") == 0 ? keep_pages
                                    : odd_names)();
}
