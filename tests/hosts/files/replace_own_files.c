// Does a "delete" or a "replace" of its own file, ./program, and of ./plugin.so, either "before" or
// "after" they first allocate. The replacements are ./next_program and ./next_plugin.so.
#include "tests/hosts/hazard.h"

#ifndef ALLOCATOR
#define ALLOCATOR program_allocator
#endif

NAMED static void ALLOCATOR(void) {
    keep(malloc(SURE_BYTES));
}

static void change_files(const char *change) {
    if (strcmp(change, "delete") == 0)
        CHECK(unlink("program") == 0 && unlink("plugin.so") == 0);
    else
        CHECK(rename("next_program", "program") == 0 && rename("next_plugin.so", "plugin.so") == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    plugin_function *plugin_allocate = find_function(open_plugin("./plugin.so"), "plugin_allocate");
    if (strcmp(argv[2], "before") == 0)
        change_files(argv[1]);
    ALLOCATOR();
    plugin_allocate();
    if (strcmp(argv[2], "after") == 0)
        change_files(argv[1]);
    puts("done");
}
