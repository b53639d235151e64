// Fuzzes the scan of a heap, as a core dump brings it: notes, jemalloc's structures, thread control
// blocks and the graph of pointers.
#include "tests/fuzz/harness/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    scan_core(bytes, size);
    return 0;
}
