// Prints what mallctl and mallinfo2 each know of 64 MiB from malloc, and jemalloc's arena setting.
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>

#ifdef OWN_CONF
const char *malloc_conf = "narenas:3";
#endif

static int (*ask)(const char *, void *, size_t *, void *, size_t);

static uint64_t served_bytes(void) {
    uint64_t bytes;
    CHECK(ask("thread.allocated", &bytes, &(size_t){sizeof bytes}, NULL, 0) == 0);
    return bytes;
}

int main(void) {
    CHECK((ask = dlsym(RTLD_DEFAULT, "mallctl")));
    uint64_t before = served_bytes();
    for (int i = 0; i < 16384; i++)
        keep(malloc(4096));
    uint64_t served = served_bytes() - before;
    unsigned arenas;
    CHECK(ask("opt.narenas", &arenas, &(size_t){sizeof arenas}, NULL, 0) == 0);
    printf("%lu %zu %u\n", served, mallinfo2().uordblks + mallinfo2().hblkhd, arenas);
}
