// What the programs that put the profiler in a hard spot have in common. Each of them prints the
// same with no preload as under heaptally.
#pragma once

#define HEAPTALLY_OPTIONAL
#include "include/heaptally.h"
#include "tests/hosts/host.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" { // keeps the names plain
#endif

// So large that the default rate picks it for certain, and gives it its exact weight.
#define SURE_BYTES ((size_t)16 << 20)
#define PAGE_BYTES ((size_t)4096)

static inline bool is_profiled(void) {
    errno = 0;
    return heaptally_rate() != 0 || errno != ENOSYS;
}

NAMED __attribute__((unused)) static void *hold(void) {
    void *block = keep(malloc(SURE_BYTES));
    CHECK(block);
    return block;
}

// Allocates and frees blocks of mixed sizes. The default rate picks about 1 in 40.
NAMED __attribute__((unused)) static void churn(int count) {
    for (int i = 0; i < count; i++)
        free(keep(malloc((size_t)32 << (i % 12))));
}

static inline void dump(const char *path) {
    CHECK(heaptally_dump(path) == 0 || errno == ENOSYS);
}

static inline size_t count_files(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, GLOB_NOSORT, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

// Sends this process the dump signal, and waits for a new dump of its own in `folder`.
static inline void dump_by_signal(int number, const char *folder) {
    if (!is_profiled())
        return;
    char pattern[512];
    snprintf(pattern, sizeof pattern, "%s/heaptally.*.%d.*.pb.gz", folder, getpid());
    size_t before = count_files(pattern);
    CHECK(kill(getpid(), number) == 0);
    while (count_files(pattern) == before)
        usleep(2000);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline pid_t fork_child(void) {
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    return child;
}

static inline void expect_success(pid_t child) {
    int status;
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    CHECK(status == 0);
}

static inline void *open_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    return plugin;
}

typedef void *plugin_function(void);

static inline plugin_function *find_function(void *plugin, const char *name) {
    void *function = dlsym(plugin, name);
    CHECK(function);
    return (plugin_function *)function;
}

// Whole pages with an unreadable one on either side.
static inline char *map_between_guards(size_t bytes, int protection) {
    char *area =
        (char *)mmap(NULL, bytes + 2 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area + PAGE_BYTES, bytes, protection) == 0);
    return area + PAGE_BYTES;
}

// A figure from /proc/self/status, such as "VmRSS" (in KiB) or "Threads".
static inline long status_field(const char *name) {
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status);
    char line[256];
    long value = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name) + 1, NULL, 10);
    fclose(status);
    return value;
}

// Passes the test a figure that may differ from plain jemalloc's.
static inline void record(const char *name, long value) {
    FILE *file = fopen(name, "we");
    CHECK(file && fprintf(file, "%ld\n", value) > 0 && fclose(file) == 0);
}

#ifdef __cplusplus
}
#endif
