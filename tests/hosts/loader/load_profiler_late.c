// Opens the profiler with dlopen, when glibc's malloc is already in use, and closes it again.
#include "tests/hosts/hazard.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    void *before = hold();
    void *profiler = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!profiler)
        fprintf(stderr, "%s\n", dlerror());
    free(before);
    churn(1000);
    CHECK(!profiler || dlclose(profiler) == 0);
    pid_t child = fork_child();
    if (child == 0)
        _exit(0);
    expect_success(child);
    puts("done");
}
