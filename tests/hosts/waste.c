// Wastes 200 MiB of resident memory in the way that its argument names.
//
//     waste WAY [sandboxed | undumpable]
//
// It writes before.pb.gz and after.pb.gz, and then waits so that a test can look at it.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "seccomp.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define WASTE (200 * MIB)

static void *touch(void *memory, size_t size) {
    CHECK(memory && memory != MAP_FAILED);
    return keep(memset(memory, 1, size));
}

// As glibc and some runtimes do, past the profiler's hook on mmap.
static void *map_unseen(size_t size, int kind) {
    return (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1,
                           0L);
}

static void fill(size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        touch(malloc(size), size);
}

static void live(void) {
    fill(WASTE / 1024, 1024);
}

// These fall in the class of 32 bytes.
static void rounding(void) {
    fill(WASTE / 15, 17);
}

static void alignment(void) {
    for (size_t i = 0; i < WASTE / (4096 - 64); i++)
        touch(aligned_alloc(4096, 64), 64);
}

// One object in 64 stays, and keeps its slab of 4,096 bytes.
static void slab_free(void) {
    void **freed = NULL;
    for (size_t i = 0; i < WASTE / 63; i++) {
        void **object = touch(malloc(64), 64);
        if (i % 64) {
            *object = freed;
            freed = object;
        }
    }
    for (void **next; freed; freed = next) {
        next = *freed;
        free(freed);
    }
}

// The test turns decay off, so that jemalloc keeps the pages however long this takes.
static void unreturned(void) {
    static void *blocks[200];
    for (size_t i = 0; i < 200; i++)
        blocks[i] = touch(malloc(MIB), MIB);
    for (size_t i = 0; i < 200; i++)
        free(blocks[i]);
}

static void freed_untouched(void) {
    static void *blocks[200];
    for (size_t i = 0; i < 200; i++)
        blocks[i] = keep(malloc(MIB));
    for (size_t i = 0; i < 200; i++)
        free(blocks[i]);
}

// A large object costs 128 bytes and five entries of 8 in a page map, even if it is never touched.
static void metadata(void) {
    for (size_t i = 0; i < WASTE / 168; i++)
        CHECK(keep(malloc(16384)));
}

// At rate 1 the profiler's record of a small object is larger than the object.
static void heaptally(void) {
    fill(WASTE / 48, 8);
}

static pthread_barrier_t all_ready;

static void *use_stack(__attribute__((unused)) void *unused) {
    char frame[4 * MIB];
    touch(frame, sizeof frame);
    pthread_barrier_wait(&all_ready);
    pause();
    return NULL;
}

static void *fill_cache(__attribute__((unused)) void *unused) {
    for (size_t size = 16; size <= 4096; size += size / 4)
        touch(malloc(size), size);
    pthread_barrier_wait(&all_ready);
    pause();
    return NULL;
}

// Each thread's cache takes a batch of every size, and the program touches one object of it.
static void idle_threads(void) {
    pthread_t thread;
    pthread_barrier_init(&all_ready, NULL, 201);
    for (int i = 0; i < 200; i++)
        CHECK(pthread_create(&thread, NULL, fill_cache, NULL) == 0);
    pthread_barrier_wait(&all_ready);
}

static void stacks(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&all_ready, NULL, 51);
    for (int i = 0; i < 50; i++)
        CHECK(pthread_create(&thread, &attributes, use_stack, NULL) == 0);
    pthread_barrier_wait(&all_ready);
}

// As glibc 2.42 and later make them, where the kernel can. Status 77 says that it cannot.
static void marked_stacks(void) {
    enum { GUARD_INSTALL = 102 };
    for (int i = 0; i < 50; i++) {
        char *stack = map_unseen(8 * MIB, MAP_PRIVATE | MAP_STACK);
        CHECK(stack != MAP_FAILED);
        if (madvise(stack, sysconf(_SC_PAGESIZE), GUARD_INSTALL) != 0)
            exit(77);
        touch(stack + 4 * MIB, 4 * MIB);
    }
}

// Every mapping counts towards RSS, so a file of one MiB will do.
static void files(void) {
    int file = open("mapped", O_RDONLY);
    for (size_t i = 0; i < WASTE / MIB; i++)
        CHECK(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0) != MAP_FAILED);
}

static void map(int kind) {
    touch(mmap(NULL, WASTE, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0), WASTE);
}

static void shared(void) {
    map(MAP_SHARED);
}

static void other_anonymous(void) {
    touch(map_unseen(WASTE, MAP_PRIVATE | MAP_NORESERVE), WASTE); // as jemalloc's own mappings are
}

static void mappings(void) {
    map(MAP_PRIVATE);
}

// By jemalloc's statistics alone, the first would hide the second.
static void untouched(void) {
    keep(malloc(2 * WASTE));
    other_anonymous();
}

// Their classes are a quarter larger, but that part is never touched.
static void large_objects(void) {
    fill(100, 2 * MIB + 1);
}

// What a kernel before 6.7 makes of a thread's stack that is mapped just below a program's memory.
static void merged_stack(void) {
    size_t guard = sysconf(_SC_PAGESIZE), stack = 8 * MIB;
    char *start = map_unseen(guard + stack + WASTE, MAP_PRIVATE);
    CHECK(start != MAP_FAILED && mprotect(start, guard, PROT_NONE) == 0);
    touch(start + stack, guard + WASTE);
}

// Objects of many sizes make a large dump at rate 1.
static void earlier_dump(void) {
    for (size_t size = 1; size <= 40000; size++)
        CHECK(keep(malloc(size)));
    CHECK(heaptally_dump("before.pb.gz") == 0);
}

// As systemd's usual filter does.
static void die_on_mincore(void) {
    filter_calls((int[]){SYS_mincore}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

// As a daemon does when it drops privileges. Root could open the file all the same.
static void lose_own_pagemap(void) {
    CHECK(geteuid() != 0 || (chmod(".", 0777) == 0 && setuid(65534) == 0));
    CHECK(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 && open("/proc/self/pagemap", O_RDONLY) < 0);
}

#define WAY(name) \
    { #name, name }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*waste)(void);
    } WAYS[] = {WAY(live),          WAY(rounding),        WAY(alignment),       WAY(slab_free),
                WAY(unreturned),    WAY(metadata),        WAY(heaptally),       WAY(stacks),
                WAY(files),         WAY(shared),          WAY(other_anonymous), WAY(untouched),
                WAY(large_objects), WAY(merged_stack),    WAY(earlier_dump),    WAY(idle_threads),
                WAY(marked_stacks), WAY(freed_untouched), WAY(mappings)};
    CHECK(argc >= 2);
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0); // huge pages would add to the waste
    if (argc > 2 && strcmp(argv[2], "sandboxed") == 0)
        die_on_mincore();
    if (argc > 2 && strcmp(argv[2], "undumpable") == 0)
        lose_own_pagemap();
    CHECK(heaptally_dump("before.pb.gz") == 0);
    for (size_t i = 0; i < sizeof WAYS / sizeof *WAYS; i++)
        if (strcmp(argv[1], WAYS[i].name) == 0)
            WAYS[i].waste();
    CHECK(heaptally_dump("after.pb.gz") == 0);
    pause_at("done");
    return 0;
}
