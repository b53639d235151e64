// Threads allocate and dump while one thread for each argument loads and unloads that plugin.
#include "tests/hosts/hazard.h"

#include <stdatomic.h>

enum { LOADS = 200 };
static atomic_int loaders_left;

NAMED static void *load_and_unload(void *path) {
    for (int i = 0; i < LOADS; i++) {
        void *plugin = open_plugin(path);
        free(find_function(plugin, "plugin_allocate")());
        CHECK(dlclose(plugin) == 0);
    }
    loaders_left--;
    return NULL;
}

NAMED static void *allocate(void *unused) {
    do {
        churn(2000);
        usleep(100);
    } while (loaders_left);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    loaders_left = 2;
    pthread_t threads[] = {start_thread(load_and_unload, argv[1]), start_thread(allocate, NULL),
                           start_thread(load_and_unload, argv[2]), start_thread(allocate, NULL)};
    while (loaders_left) {
        dump("meanwhile");
        usleep(5000);
    }
    for (int i = 0; i < 4; i++)
        join_thread(threads[i]);
    puts("done");
}
