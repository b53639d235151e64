// Opens a plugin with RTLD_DEEPBIND, which gives it glibc's malloc, and frees none of its memory.
#include "tests/hosts/hazard.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin && find_function(plugin, "plugin_allocate")());
    hold();
    puts("done");
}
