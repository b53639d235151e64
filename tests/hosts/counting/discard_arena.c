// discard_arena COMMAND [by-mib]: allocates in an arena of its own, and gives it that command.
#include "tests/hosts/hazard.h"

enum { NO_THREAD_CACHE = 1 << 8, ARENA_SHIFT = 20 };

int main(int argc, char **argv) {
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    int (*to_mib)(const char *, size_t *, size_t *) = dlsym(RTLD_DEFAULT, "mallctlnametomib");
    int (*by_mib)(const size_t *, size_t, void *, size_t *, void *, size_t) =
        dlsym(RTLD_DEFAULT, "mallctlbymib");
    void *(*allocate)(size_t, int) = dlsym(RTLD_DEFAULT, "mallocx");

    unsigned arena;
    CHECK(control("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0) == 0);
    keep(allocate(SURE_BYTES, NO_THREAD_CACHE | (arena + 1) << ARENA_SHIFT));
    char name[64];
    snprintf(name, sizeof name, "arena.%u.%s", arena, argv[1]);
    size_t mib[3], length = 3;
    CHECK(to_mib(name, mib, &length) == 0);
    CHECK((argc > 2 ? by_mib(mib, length, NULL, NULL, NULL, 0)
                    : control(name, NULL, NULL, NULL, 0)) == 0);
}
