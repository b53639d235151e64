// A C program that loads throwing_plugin.cc, and takes a backtrace of its own.
#include "tests/hosts/hazard.h"

#include <execinfo.h>

NAMED static void take_backtrace(void) {
    Dl_info owner;
    void *frames[16];
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "backtrace"), &owner));
    printf("%d frames from %s\n", backtrace(frames, 16), basename(owner.dli_fname));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    churn(1000);
    void *plugin = open_plugin(argv[1]);
    find_function(plugin, "throw_and_catch")();
    CHECK(join_thread(start_thread(dlsym(plugin, "end_by_exit"), argv)) == argv);
    pthread_t thread = start_thread(dlsym(plugin, "end_by_cancel"), NULL);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    take_backtrace();
}
