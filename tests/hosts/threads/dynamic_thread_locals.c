// Loads many copies of a plugin with thread-local storage, so that the loader must grow and prune a
// running thread's table of it, with malloc, realloc and free.
#include "tests/hosts/hazard.h"

enum { MAX_PLUGINS = 32 };
static void *plugins[MAX_PLUGINS];
static int plugin_count;
static pthread_barrier_t turn;

NAMED static void *use_storage(void *unused) {
    for (int round = 0; round < 2; round++) {
        pthread_barrier_wait(&turn);
        for (int i = 0; i < plugin_count; i++)
            CHECK(*(char *)find_function(plugins[i], "touch_storage")() == 1);
        pthread_barrier_wait(&turn);
    }
    dump("in_use");
    return unused;
}

int main(int argc, char **argv) {
    plugin_count = argc - 1;
    CHECK(plugin_count <= MAX_PLUGINS && pthread_barrier_init(&turn, NULL, 2) == 0);
    pthread_t thread = start_thread(use_storage, NULL);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; round > 0 && i < plugin_count; i++)
            CHECK(dlclose(plugins[i]) == 0);
        for (int i = 0; i < plugin_count; i++)
            plugins[i] = open_plugin(argv[i + 1]);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    join_thread(thread);
    puts("done");
}
