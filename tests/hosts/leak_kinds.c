// A server with one site of each kind that `heaptally leaks` must tell apart.
//
//     leak_kinds DUMPS [unsampled|forked]
//
// It serves for an hour and writes DUMPS dumps at even intervals. The hour passes on a clock of its
// own, which the profiler reads too, so a run takes a moment and no load can change its result.
// With `forked`, it first serves for a day, and a child then serves the hour.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "host.h"

#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REQUESTS = 36000, REQUEST_MS = 100, ENTRIES = REQUESTS / 10, OBJECT_BYTES = 4000 };

static long long elapsed_ms;

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now) {
    // The date passes on this clock too, since merged dumps are placed in time by theirs.
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    if (!is_date && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock, now);
    long long ms = __atomic_load_n(&elapsed_ms, __ATOMIC_RELAXED);
    time_t start = is_date ? 1700000000 : 1000;
    *now = (struct timespec){.tv_sec = start + ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    return 0;
}

static void *allocate(size_t size) {
    return keep(malloc(size));
}

static void replace(void **slot) {
    free(*slot);
    *slot = allocate(OBJECT_BYTES);
}

#define SITE NAMED __attribute__((flatten)) static void

SITE load_table(void) {
    for (int i = 0; i < ENTRIES; i++)
        allocate(OBJECT_BYTES);
}

SITE open_session(void) {
    allocate(1000);
}

SITE fail_request(int request) {
    static void *in_flight[200];
    if (request % 8 == 0) // the path that forgets to free
        in_flight[request % 200] = NULL;
    replace(&in_flight[request % 200]);
}

SITE cache_in_order(int request) {
    static void *cache[ENTRIES];
    replace(&cache[request % ENTRIES]);
}

SITE cache_at_random(void) {
    static void *cache[ENTRIES];
    replace(&cache[random() % ENTRIES]);
}

SITE grow_pool(void) {
    static long size;
    long demand = 2000;
    for (int i = 0; i < 12; i++)
        demand += random() % 300;
    for (; size < demand; size++)
        allocate(OBJECT_BYTES);
}

SITE parse_request(int request) {
    static void *in_flight[300];
    free(in_flight[request % 300]);
    in_flight[request % 300] = allocate(30000);
}

SITE append_to_log(int request) {
    static char *log;
    if (request % 600 == 0)
        CHECK((log = keep(realloc(log, 400 * (size_t)(request + 600)))));
}

// A leak of the parent's, and none of the child's.
SITE track_workers(void) {
    allocate(OBJECT_BYTES);
}

static void pass_time(long long ms) {
    __atomic_fetch_add(&elapsed_ms, ms, __ATOMIC_RELAXED);
}

// Returns only in the child.
static void fork_after_a_day(void) {
    for (int request = 1; request <= REQUESTS; request++) {
        pass_time(24 * REQUEST_MS);
        track_workers();
        cache_in_order(request);
    }
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        return;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    long dumps = strtol(argv[1], NULL, 10);
    bool pauses_sampling = argc > 2 && strcmp(argv[2], "unsampled") == 0;
    size_t rate = heaptally_rate();
    load_table();
    if (argc > 2 && strcmp(argv[2], "forked") == 0)
        fork_after_a_day();
    for (int request = 1; request <= REQUESTS; request++) {
        pass_time(REQUEST_MS);
        if (pauses_sampling && (request == REQUESTS / 10 || request == REQUESTS / 10 * 8))
            CHECK(heaptally_set_rate(heaptally_rate() ? 0 : rate) == 0);
        open_session();
        fail_request(request);
        cache_in_order(request);
        cache_at_random();
        grow_pool();
        parse_request(request);
        append_to_log(request);
        if (request % (REQUESTS / dumps) == 0)
            CHECK(heaptally_dump(NULL) == 0);
    }
    pause_at("done");
    return 0;
}
