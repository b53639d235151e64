// Fuzzes the ledger reader, and all that commands then do with what it read.
//
// A real ledger is mostly empty room, where mutations would be wasted. So an input is one byte of
// options, and then for each block a 16-bit length and that many of its first bytes.
#include "dump/ledger/snapshot_profile.h"
#include "tests/fuzz/harness/fuzz.h"
#include "tools/proc/snapshot_since.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 64, CHANGE_PERIOD = 7 };
enum option { RUNNING = 1, PEAK = 2, WINDOW = 4, CHANGING = 8 };

struct packed_ledger {
    struct {
        const uint8_t *bytes;
        size_t size;
    } blocks[MOST_BLOCKS];
    size_t block_count;
    unsigned options, reads;
};

static void find_blocks(struct packed_ledger *ledger, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at + 2 <= size && ledger->block_count < MOST_BLOCKS;) {
        size_t length = bytes[at] | bytes[at + 1] << 8;
        at += 2;
        length = length < size - at ? length : size - at;
        ledger->blocks[ledger->block_count].bytes = bytes + at;
        ledger->blocks[ledger->block_count++].size = length;
        at += length;
    }
}

static bool read_packed(void *context, uint64_t offset, void *buffer, size_t size) {
    struct packed_ledger *ledger = context;
    uint64_t block = offset / LEDGER_BLOCK_BYTES, within = offset % LEDGER_BLOCK_BYTES;
    if (offset % 8 || size % 8 || within + size > LEDGER_BLOCK_BYTES)
        abort();
    // Another process's memory can change between any two reads.
    if ((ledger->options & CHANGING) && ++ledger->reads % CHANGE_PERIOD == 0 && block)
        block = ledger->block_count - block;
    if (block >= ledger->block_count)
        return false;
    size_t stored = ledger->blocks[block].size;
    memset(buffer, 0, size);
    if (within < stored)
        memcpy(buffer, ledger->blocks[block].bytes + within,
               size < stored - within ? size : stored - within);
    return true;
}

static void use_snapshot(const struct snapshot *snapshot, bool peak) {
    struct profile *profile =
        snapshot_profile(snapshot, &(struct profile_request){.reason = "ledger", .peak = peak});
    if (!profile)
        abort();
    ARRAY_EACH (value, profile->values)
        if (value->amount < 0)
            abort();
    use_profile(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return 0;
    struct packed_ledger ledger = {.options = bytes[0]};
    find_blocks(&ledger, bytes + 1, size - 1);
    struct ledger_source source = {
        .read = read_packed, .context = &ledger, .is_running = ledger.options & RUNNING};
    struct snapshot first, second = {0};
    if (snapshot_read(&source, &first) == LEDGER_OK) {
        source.since = &first.header;
        if (!(ledger.options & WINDOW))
            use_snapshot(&first, ledger.options & PEAK);
        else if (snapshot_read(&source, &second) == LEDGER_OK) {
            snapshot_subtract_allocated(&second, &first);
            use_snapshot(&second, false);
        }
    }
    snapshot_end(&first);
    snapshot_end(&second);
    return 0;
}
