// Loads, calls and unloads a plugin under many names, in several rounds.
//
//     many_plugins PLUGIN COUNT ROUNDS
#include "tests/hosts/hazard.h"

NAMED static void use_plugin(const char *path) {
    void *plugin = open_plugin(path);
    free(find_function(plugin, "plugin_allocate")());
    CHECK(dlclose(plugin) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    char *folder = getcwd(NULL, 0), path[4096];
    long count = strtol(argv[2], NULL, 10), rounds = strtol(argv[3], NULL, 10);
    for (long i = 0; i < count * rounds; i++) {
        snprintf(path, sizeof path, "%s/%ld.so", folder, i % count);
        CHECK(symlink(argv[1], path) == 0);
        use_plugin(path);
        CHECK(unlink(path) == 0);
    }
    free(folder);
}
