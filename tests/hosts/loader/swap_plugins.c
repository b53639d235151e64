// Loads each plugin in turn under one name and at one address, and keeps what it allocated.
#include "tests/hosts/hazard.h"

NAMED static void *use_plugin(const char *path) {
    unlink("current.so");
    CHECK(symlink(path, "current.so") == 0);
    void *plugin = open_plugin("./current.so");
    plugin_function *allocate = find_function(plugin, "plugin_allocate");
    allocate();
    CHECK(dlclose(plugin) == 0);
    return allocate;
}

int main(int argc, char **argv) {
    void *previous = NULL;
    int reuses = 0;
    for (int round = 0; round < 5; round++)
        for (int i = 1; i < argc; i++) {
            void *address = use_plugin(argv[i]);
            reuses += address == previous;
            previous = address;
        }
    record("reuses", reuses);
    puts("done");
}
