#include "dump/ledger/ledger_parts.h"

#include "dump/ledger/ledger_scan.h"

// About 6,000 sites, which take 5 MiB to dump. Less is not worth another pass.
#define LEAST_SITE_BLOCKS 16
// Parts save memory in proportion to the sites, and cost time in proportion to the samples. So all
// passes together read at most this many blocks of samples for each block of sites.
#define SAMPLE_BLOCKS_PER_SITE_BLOCK 64

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t ledger_divide(const struct ledger_source *source,
                     struct ledger_part parts[LEDGER_MOST_PARTS]) {
    struct ledger_scan scan = {.source = source};
    bool is_listed = ledger_scan_list_blocks(&scan) == LEDGER_OK;
    size_t site_blocks =
        is_listed ? ledger_scan_bytes(&scan, LEDGER_SITES) / LEDGER_BLOCK_BYTES : 0;
    size_t sample_blocks = ledger_scan_bytes(&scan, LEDGER_SAMPLES) / LEDGER_BLOCK_BYTES;
    size_t wanted = smaller(smaller(site_blocks / LEAST_SITE_BLOCKS, LEDGER_MOST_PARTS),
                            site_blocks * SAMPLE_BLOCKS_PER_SITE_BLOCK / (sample_blocks + 1));
    size_t count = 1, seen = 0;
    parts[0] = (struct ledger_part){0, UINT64_MAX};
    for (size_t i = 0; count < wanted && i < scan.kinds.count; i++) {
        if (scan.kinds.items[i] != LEDGER_SITES || seen++ < site_blocks * count / wanted)
            continue;
        parts[count - 1].end = ledger_scan_block_ref(i);
        parts[count++] = (struct ledger_part){ledger_scan_block_ref(i), UINT64_MAX};
    }
    ledger_scan_end(&scan);
    return count;
}
