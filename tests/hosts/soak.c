// For the given seconds, threads allocate, hand memory to one another, fork, load and unload two
// plugins and take signals, while dumps run. Then it frees all, and prints what it had allocated.
#include "tests/hosts/hazard.h"

#include <malloc.h>
#include <stdatomic.h>
#include <time.h>

enum { SLOTS = 1024, MAX_BYTES = 64 << 10 };

static _Atomic(unsigned char *) slots[SLOTS];
static atomic_bool is_done;
static atomic_ulong objects, bytes_in_all, plugin_calls, forks, seeds;
static char **plugin_paths;

static unsigned next_random(void) {
    static _Thread_local unsigned state;
    if (!state)
        state = ++seeds;
    return rand_r(&state);
}

// Takes over `block`, which may be null, and returns another that ends in its own first byte.
NAMED static unsigned char *exchange_block(unsigned char *block) {
    CHECK(!block || block[0] == block[malloc_usable_size(block) - 1]);
    size_t bytes = 1 + next_random() % (MAX_BYTES >> next_random() % 12);
    unsigned way = next_random() % 4;
    if (way != 0)
        free(block);
    block = way == 0   ? realloc(block, bytes)
            : way == 1 ? calloc(1, bytes)
            : way == 2 ? memalign(64, bytes)
                       : malloc(bytes);
    CHECK(block);
    block[0] = block[malloc_usable_size(block) - 1] = next_random();
    objects++;
    bytes_in_all += bytes;
    return block;
}

NAMED static void trade_at_depth(unsigned depth) {
    if (depth) {
        trade_at_depth(depth - 1);
        return;
    }
    unsigned char *block = exchange_block(atomic_exchange(&slots[next_random() % SLOTS], NULL));
    free(atomic_exchange(&slots[next_random() % SLOTS], block));
}

static void *trade(void *unused) {
    char id[16];
    snprintf(id, sizeof id, "%u", next_random() % 4 ? 0 : next_random());
    HEAPTALLY_LABEL_SCOPE("request", id);
    for (int i = 0; i < 500; i++)
        trade_at_depth(next_random() % 8);
    return unused;
}

static void *trade_on_short_thread(void *unused) {
    pthread_t thread = start_thread(trade, NULL);
    pthread_kill(thread, next_random() % 64 ? SIGUSR1 : SIGUSR2);
    join_thread(thread);
    return unused;
}

static void *use_plugin(void *unused) {
    void *plugin = open_plugin(plugin_paths[plugin_calls++ % 2]);
    void *block = find_function(plugin, "plugin_allocate")();
    CHECK(dlclose(plugin) == 0);
    free(block);
    usleep(2000);
    return unused;
}

static uint64_t live_bytes(void) {
    heaptally_snapshot *snapshot = heaptally_snapshot_take();
    CHECK(snapshot);
    uint64_t total = heaptally_snapshot_total(snapshot, HEAPTALLY_INUSE_SPACE);
    heaptally_snapshot_free(snapshot);
    return total;
}

static void *fork_and_count(void *unused) {
    pid_t child = fork_child();
    if (child == 0) {
        uint64_t before = live_bytes();
        hold();
        CHECK(live_bytes() == before + SURE_BYTES);
        trade(NULL);
        dump("child.pb.gz");
        _exit(0);
    }
    expect_success(child);
    forks++;
    usleep(50000);
    return unused;
}

// setgid stops the profiler's thread and starts it again.
static void *ask_for_dumps(void *unused) {
    CHECK(kill(getpid(), SIGUSR2) == 0 && setgid(getgid()) == 0);
    dump("called.pb.gz");
    usleep(50000);
    return unused;
}

static void *repeat(void *task) {
    while (!is_done)
        ((void *(*)(void *))task)(NULL);
    return NULL;
}

static void interrupt(int number) {
    (void)number;
}

int main(int argc, char **argv) {
    CHECK(argc == 4 && signal(SIGUSR1, interrupt) != SIG_ERR);
    plugin_paths = argv + 2;
    // Looks the API's functions up, which a forked child could not safely do.
    trade(NULL), live_bytes(), dump("called.pb.gz");

    void *(*const TASKS[])(void *) = {trade,      trade,          trade_on_short_thread,
                                      use_plugin, fork_and_count, ask_for_dumps};
    enum { TASK_COUNT = sizeof TASKS / sizeof *TASKS };
    pthread_t threads[TASK_COUNT];
    for (int i = 0; i < TASK_COUNT; i++)
        threads[i] = start_thread(repeat, TASKS[i]);
    time_t end = time(NULL) + strtol(argv[1], NULL, 10);
    while (time(NULL) < end || forks < 2 || plugin_calls < 2) {
        pthread_kill(threads[next_random() % TASK_COUNT], SIGUSR1);
        usleep(1000);
    }
    is_done = true;
    for (int i = 0; i < TASK_COUNT; i++)
        join_thread(threads[i]);
    for (int i = 0; i < SLOTS; i++)
        free(slots[i]);
    dump("final.pb.gz");
    printf("{\"objects\": %lu, \"bytes\": %lu, \"plugin_calls\": %lu, \"forks\": %lu, "
           "\"peak_resident_kib\": %ld}\n",
           objects, bytes_in_all, plugin_calls, forks, status_field("VmHWM"));
}
