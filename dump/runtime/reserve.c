#include "dump/runtime/reserve.h"

#include "dump/base/units.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// A dump takes less than the ledger does, and the ledger at most this share of the limit.
#define SHARE_OF_LIMIT 32
#define LEAST_BYTES (2 * MIB)
#define MOST_BYTES (256 * MIB)
// Another process may set a limit on this one later, or it may run out of mappings.
#define BYTES_WITH_NO_LIMIT (16 * MIB)

enum state { SPENT, SET_ASIDE, CHANGING };

static _Atomic enum state state;
static void *start;
static size_t wanted_bytes, held_bytes;
static int protection;

static void *map(size_t bytes, int access, int more_flags) {
    void *pages = (void *)syscall(SYS_mmap, NULL, bytes, access,
                                  MAP_PRIVATE | MAP_ANONYMOUS | more_flags, -1, 0L);
    return pages == MAP_FAILED ? NULL : pages;
}

static rlim_t limit_on(int resource) {
    struct rlimit limit;
    return syscall(SYS_prlimit64, 0, resource, NULL, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool begin_change(enum state from) {
    return atomic_compare_exchange_strong(&state, &from, CHANGING);
}

static bool give_up(void) {
    if (!begin_change(SET_ASIDE))
        return false;
    syscall(SYS_munmap, start, held_bytes);
    state = SPENT;
    return true;
}

void reserve_fit_to_limits(void) {
    rlim_t on_data = limit_on(RLIMIT_DATA), on_addresses = limit_on(RLIMIT_AS);
    rlim_t limit = on_data < on_addresses ? on_data : on_addresses, share = limit / SHARE_OF_LIMIT;
    wanted_bytes = limit == RLIM_INFINITY ? BYTES_WITH_NO_LIMIT
                   : share < LEAST_BYTES  ? LEAST_BYTES
                   : share > MOST_BYTES   ? MOST_BYTES
                                          : share;
    // Only writable pages count as data. But mlockall would make those resident.
    protection = on_data == RLIM_INFINITY ? PROT_NONE : PROT_READ | PROT_WRITE;
    give_up();
    reserve_renew();
}

void *reserve_map(size_t bytes, int more_flags) {
    void *pages = map(bytes, PROT_READ | PROT_WRITE, more_flags);
    if (!pages && errno == ENOMEM && give_up())
        pages = map(bytes, PROT_READ | PROT_WRITE, more_flags);
    return pages;
}

void reserve_renew(void) {
    if (!begin_change(SPENT))
        return;
    start = NULL;
    for (size_t bytes = wanted_bytes; !start && bytes >= LEAST_BYTES / 2; bytes = bytes / 8 * 7)
        start = map(held_bytes = bytes, protection, MAP_NORESERVE);
    state = start ? SET_ASIDE : SPENT;
}
