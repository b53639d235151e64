// Hands out the records of one kind, in order, each as it was at some moment during the scan.
// It allocates, takes no lock and trusts nothing that it reads.
#pragma once

#include "dump/ledger/snapshot.h"

// Set `source` and zero the rest. One scan can serve for several kinds in turn.
struct ledger_scan {
    const struct ledger_source *source;
    ARRAY(uint8_t) kinds; // of each block after the header's
    struct block_copies *copies;
};

// For a kind whose records vary in size, `*size` is what is left of the block, and the visitor
// lowers it to the size of its record.
typedef enum ledger_status record_visitor(void *context, ledger_ref ref, const void *record,
                                          size_t *size);

enum ledger_status ledger_scan(struct ledger_scan *scan, enum ledger_kind kind,
                               record_visitor *visit, void *context);
// The size of the blocks of one kind that earlier scans have seen.
size_t ledger_scan_bytes(const struct ledger_scan *scan, enum ledger_kind kind);
void ledger_scan_end(struct ledger_scan *scan);
