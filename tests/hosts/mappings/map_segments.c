// Maps known amounts, and pauses after each step.
#include "tests/hosts/hazard.h"

#define MIB ((size_t)1 << 20)

__attribute__((always_inline)) static inline char *map(size_t bytes, int access, size_t touched) {
    char *start = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    if (touched) {
        madvise(start, bytes, MADV_NOHUGEPAGE);
        memset(start, 1, touched);
    }
    return start;
}

NAMED static void leak_segment(void) {
    map(MIB, PROT_READ | PROT_WRITE, MIB);
}

NAMED static void touch_a_quarter(void) {
    map(16 * MIB, PROT_READ | PROT_WRITE, 4 * MIB);
}

NAMED static void reserve(void) {
    map(MIB << 20, PROT_NONE, 0);
}

NAMED static void map_for_a_moment(void) {
    CHECK(munmap(map(200 * MIB, PROT_READ | PROT_WRITE, MIB), 200 * MIB) == 0);
}

NAMED static void map_for_tenant(void) {
    CHECK(heaptally_label_push("tenant", "acme") == 0);
    char *start = map(3 * MIB, PROT_READ | PROT_WRITE, 3 * MIB);
    heaptally_label_pop();
    CHECK(munmap(start + MIB, MIB) == 0);
}

int main(void) {
    hold(); // for which jemalloc maps more
    touch_a_quarter();
    reserve();
    map_for_tenant();
    for (int i = 0; i < 8; i++)
        leak_segment();
    map_for_a_moment();
    pause_at("first");
    for (int i = 0; i < 100; i++) {
        leak_segment();
        usleep(10000);
    }
    pause_at("second");
    CHECK(heaptally_reset_peak() == 0);
    pause_at("third");
}
