// many_stacks hold|dump|stall|fork stacks=N: keeps an object from each of N distinct 30-frame
// stacks, and then measures a dump, what a dump does to another thread, or a fork.
#include "workload.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// Each of 20 levels has two functions, and one bit of the path picks between them.
#define LEVELS 20
typedef void branch(uint32_t path);

NAMED static void allocate(uint32_t path) {
    (void)path;
    keep(malloc(64));
}

#define LEVEL(name, next)                           \
    NAMED static void name##_left(uint32_t path) {  \
        (next)[path & 1](path >> 1);                \
    }                                               \
    NAMED static void name##_right(uint32_t path) { \
        (next)[path & 1](path >> 1);                \
    }                                               \
    static branch *const name[] = {name##_left, name##_right};
#define FIVE_LEVELS(name, next) \
    LEVEL(name##_4, next)       \
    LEVEL(name##_3, name##_4)   \
    LEVEL(name##_2, name##_3)   \
    LEVEL(name##_1, name##_2)   \
    LEVEL(name, name##_1)

static branch *const leaves[] = {allocate, allocate};
FIVE_LEVELS(twigs, leaves)
FIVE_LEVELS(boughs, twigs)
FIVE_LEVELS(limbs, boughs)
FIVE_LEVELS(trunks, limbs)

NAMED static void allocate_everywhere(void *stacks) {
    for (long i = 0; i < *(long *)stacks; i++) {
        uint32_t path = (uint32_t)i * 648055U; // odd, so the low 20 bits never repeat
        trunks[path & 1](path >> 1);
    }
}

static double time_dump_ns(void) {
    int (*mallctl)(const char *, void *, size_t *, void *, size_t);
    *(void **)&mallctl = dlsym(RTLD_DEFAULT, "mallctl");
    const char *path = "dump";
    double started_ns = now_ns();
    if (heaptally_rate())
        CHECK(heaptally_dump(path) == 0);
    else
        CHECK(mallctl && mallctl("prof.dump", NULL, NULL, &path, sizeof(const char *)) == 0);
    return now_ns() - started_ns;
}

static void measure_dump(long stacks) {
    double before_bytes = proc_bytes("/proc/self/status", "VmRSS:");
    report("dump_ns", time_dump_ns());
    report("dump_bytes", proc_bytes("/proc/self/status", "VmHWM:") - before_bytes);
    if (heaptally_rate())
        CHECK(heaptally_snapshot_site_count(heaptally_snapshot_take()) >= (size_t)stacks);
}

// Stalls ------------------------------------------------------------------------------------------

struct watch {
    bool maps_pages; // a dump can also hold a thread up through the kernel's lock on the mappings
    atomic_bool is_running, must_stop;
    double longest_ns;
};

static cpu_set_t allowed_cpus;

// Left alone, the scheduler may run the watcher and the dump on one processor for a while.
static void move_to_cpu(int rank) {
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed_cpus) && rank-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        }
}

static void take_step(const struct watch *watch) {
    free(keep(malloc(64)));
    if (watch->maps_pages) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(page != MAP_FAILED);
        *(volatile char *)page = 1;
        munmap(page, 1);
    }
}

static void *watch_for_stalls(void *context) {
    struct watch *watch = context;
    move_to_cpu(1);
    for (long step = 0; !watch->must_stop; step++) {
        double started_ns = now_ns();
        take_step(watch);
        double step_ns = now_ns() - started_ns;
        if (step < 100)
            continue; // the thread's first sample is no stall
        watch->is_running = true;
        if (step_ns > watch->longest_ns)
            watch->longest_ns = step_ns;
    }
    return NULL;
}

// The longest step of another thread while this one dumps, which sets `*span_ns`, or only spins
// for that long.
static double longest_stall_ns(bool maps_pages, bool dumps, double *span_ns) {
    struct watch watch = {.maps_pages = maps_pages};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, watch_for_stalls, &watch) == 0);
    while (!watch.is_running)
        sched_yield();
    if (dumps)
        *span_ns = time_dump_ns();
    else
        for (double until_ns = now_ns() + *span_ns; now_ns() < until_ns;) {
        }
    watch.must_stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
    return watch.longest_ns;
}

static void measure_stalls(void) {
    CHECK(sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0);
    move_to_cpu(0);
    double span_ns;
    report("malloc_stall_ns", longest_stall_ns(false, true, &span_ns));
    report("malloc_control_ns", longest_stall_ns(false, false, &span_ns));
    report("mmap_stall_ns", longest_stall_ns(true, true, &span_ns));
    report("mmap_control_ns", longest_stall_ns(true, false, &span_ns));
}

static void measure_fork(void) {
    double started_ns = now_ns();
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    report("fork_ns", now_ns() - started_ns);
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
    long stacks = argument(argv, "stacks", 65536);
    CHECK(argc > 1 && stacks <= 1 << LEVELS);
    // Besides the levels: the two allocate functions, main and three frames of start-up code.
    descend(USUAL_FRAMES - LEVELS - 6, allocate_everywhere, &stacks);
    report("anonymous_bytes", proc_bytes("/proc/self/smaps_rollup", "Anonymous:"));
    if (!strcmp(argv[1], "dump"))
        measure_dump(stacks);
    else if (!strcmp(argv[1], "stall"))
        measure_stalls();
    else if (!strcmp(argv[1], "fork"))
        measure_fork();
}
