// Forks in a loop while other threads allocate, dump, load a plugin and hold the loader's lock.
// Each child allocates and dumps.
#include "tests/hosts/hazard.h"

#include <link.h>
#include <stdatomic.h>

enum { CHILDREN = 40 };
static atomic_bool is_done;
static const char *plugin_path;

static void allocate(void) {
    churn(500);
}

static void take_dump(void) {
    dump("parent");
}

static void load_plugin(void) {
    void *plugin = open_plugin(plugin_path);
    free(find_function(plugin, "plugin_allocate")());
    CHECK(dlclose(plugin) == 0);
}

static int linger(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    usleep(500);
    return 1;
}

static void hold_loaders_lock(void) {
    dl_iterate_phdr(linger, NULL);
}

static void *repeat(void *task) {
    while (!is_done) {
        ((void (*)(void))task)();
        usleep(200);
    }
    return NULL;
}

NAMED static void be_child(void) {
    churn(100);
    hold();
    dump(NULL);
    _exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    plugin_path = argv[1];
    dump("parent"); // looks the function up, which takes the loader's lock
    pthread_t threads[] = {start_thread(repeat, allocate), start_thread(repeat, take_dump),
                           start_thread(repeat, load_plugin),
                           start_thread(repeat, hold_loaders_lock)};
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork_child();
        if (child == 0)
            be_child();
        expect_success(child);
    }
    is_done = true;
    for (int i = 0; i < 4; i++)
        join_thread(threads[i]);
    printf("%d\n", CHILDREN);
}
