#include "sampler/python/probed.h"

#include "sampler/os/random.h"

uint64_t probed_entries[PROBED_PAIRS][2];

static uint64_t times_forgotten;

void probed_forget(void) {
    __atomic_fetch_add(&times_forgotten, 1, __ATOMIC_SEQ_CST);
}

// No page's number has the top bit, so no entry is 0, as the empty ones are.
struct probed_pages probed_begin(void) {
    return (struct probed_pages){random_mix(0, SHARED(times_forgotten)) | UINT64_C(1) << 63};
}

bool probed_ask(const struct probed_pages *known, uintptr_t address, size_t size) {
    if (address < SMALLEST_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page * SMALLEST_PAGE < address + size; page++) {
        if (probed_knows(known, page))
            continue;
        if (!pages_readable(page * SMALLEST_PAGE, 1))
            return false;
        uint64_t *pair = probed_entries[page % PROBED_PAIRS];
        SHARE(pair[1], SHARED(pair[0]));
        SHARE(pair[0], page ^ known->salt);
    }
    return true;
}
