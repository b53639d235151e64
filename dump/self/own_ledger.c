#include "dump/self/own_ledger.h"

#include "sampler/ledger/ledger.h"

#include <string.h>

// Word by word, as the writers store.
static bool read_own_ledger(void *context, uint64_t offset, void *buffer, size_t size) {
    (void)context;
    const uint64_t *words = (const uint64_t *)ledger + offset / sizeof *words;
    for (size_t at = 0; at < size; at += sizeof *words) {
        uint64_t word = SHARED(words[at / sizeof word]);
        memcpy((char *)buffer + at, &word, sizeof word);
    }
    return true;
}

const struct ledger_source OWN_LEDGER = {.read = read_own_ledger, .is_running = true};
