// Hands out the records of one kind, in order, each as it was at some moment during the scan.
// It allocates, takes no lock and trusts nothing that it reads.
#pragma once

#include "dump/ledger/snapshot.h"

// Set `source` and zero the rest. One scan can serve for several kinds in turn.
struct ledger_scan {
    const struct ledger_source *source;
    uint32_t version;
    ARRAY(uint16_t) kinds; // of each block after the header's
    struct block_copies *copies;
};

// A copy of a record, which lasts until the visitor returns.
struct scanned_record {
    ledger_ref ref;
    const void *fields; // the kind's struct. A later release's further fields are passed over
    // The array or text of a record that varies in size. Use this and not the struct's last member,
    // which is in the wrong place once the record has grown.
    const void *tail;
    size_t tail_bytes;
};

typedef enum ledger_status record_visitor(void *context, const struct scanned_record *record);

enum ledger_status ledger_scan(struct ledger_scan *scan, enum ledger_kind kind,
                               record_visitor *visit, void *context);
// Learns the kinds of the blocks that have been added since the last time. A scan does that too.
enum ledger_status ledger_scan_list_blocks(struct ledger_scan *scan);
// The size of the blocks of one kind that earlier scans have seen.
size_t ledger_scan_bytes(const struct ledger_scan *scan, enum ledger_kind kind);
void ledger_scan_end(struct ledger_scan *scan);

// Where the block with this index in `kinds` starts.
static inline uint64_t ledger_scan_block_ref(size_t index) {
    return (index + 1) * (LEDGER_BLOCK_BYTES / 8);
}

// Whether a site of the heap's is to be read.
static inline bool ledger_wants_site(const struct ledger_source *source, uint64_t ref) {
    return !source->part || (source->part->first <= ref && ref < source->part->end);
}
