// Preloaded into a server, it plants a leak and a cache in each process that receives requests. The
// cache is full from the first request on, and then replaces its oldest entries.
#include "tests/hosts/hazard.h"

#include <sys/socket.h>

enum { ENTRIES = 2000, ENTRY_BYTES = 4000, STEPS_PER_REQUEST = 4 };

NAMED static void *planted_cache(void) {
    return memset(keep(malloc(ENTRY_BYTES)), 1, ENTRY_BYTES);
}

NAMED static void planted_leak(void) {
    keep(memset(keep(malloc(ENTRY_BYTES / 2)), 1, ENTRY_BYTES / 2));
}

ssize_t recv(int socket, void *buffer, size_t size, int flags) {
    static void *cache[ENTRIES];
    static size_t next;
    ssize_t received = recvfrom(socket, buffer, size, flags, NULL, NULL);
    for (size_t step = 0; received > 0 && (step < STEPS_PER_REQUEST || !cache[next]); step++) {
        if (cache[next])
            planted_leak();
        free(cache[next]);
        cache[next] = planted_cache();
        next = (next + 1) % ENTRIES;
    }
    return received;
}
