// Waits for lines in a way that its argument names, and answers each.
#include "tests/hosts/hazard.h"

#include <dlfcn.h>
#include <link.h>

static void answer_lines(const char *plugin) {
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        if (plugin) {
            void *handle = open_plugin(plugin);
            ((void *(*)(void))dlsym(handle, "plugin_allocate"))();
            CHECK(dlclose(handle) == 0);
        } else {
            hold();
        }
        CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
    }
}

static void answer_in_handler(int number) {
    (void)number;
    answer_lines(NULL);
}

static int answer_under_loaders_lock(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    answer_lines(NULL);
    exit(0);
}

static void *sleep_for_good(void *unused) {
    while (pause()) {
    }
    return unused;
}

static void *answer_on_thread(void *unused) {
    (void)unused;
    answer_lines(NULL);
    exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    if (strcmp(argv[1], "in_handler") == 0) {
        signal(SIGUSR1, answer_in_handler);
        raise(SIGUSR1);
    } else if (strcmp(argv[1], "loader_locked") == 0) {
        start_thread(sleep_for_good, NULL);
        dl_iterate_phdr(answer_under_loaders_lock, NULL);
    } else if (strcmp(argv[1], "main_has_ended") == 0) {
        start_thread(answer_on_thread, NULL);
        pthread_exit(NULL);
    } else {
        answer_lines(argv[2]);
    }
}
