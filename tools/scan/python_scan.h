// Runs the search of cpython/heap on a target, and keeps its best finding for each sample.
#pragma once

#include "cpython/heap/holders.h"
#include "tools/scan/sweep.h"

// Starts zeroed.
struct python_scan {
    unsigned search_count;
    struct python_search latest;
    struct python_finding *findings; // NULL until a search has succeeded
    bool *has_moved; // for each sample: it seemed lost or unclear, until a later search
    size_t moved_count;
    struct string_table texts;
};

// Whether the process runs an interpreter, and heaptally is not told to leave it alone.
bool has_python(const struct ledger_header *header);

// Lists the heap afresh and searches it. A search that cannot be made is no failure: `latest` says
// why, and python_scan_warning puts that in words.
bool python_scan_search(struct python_scan *python, struct scanned_heap *scanned,
                        const struct snapshot *snapshot, unsigned pass_number,
                        struct failure *failure);

// Why there are no Python holders, or NULL. The caller frees the text.
char *python_scan_warning(const struct python_scan *python);

void python_scan_end(struct python_scan *python);
