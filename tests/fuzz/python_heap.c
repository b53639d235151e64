// Fuzzes the search of a Python heap. The smallest core of one has megabytes, in which a change of
// one byte would seldom matter. So a mutation changes hundreds of words, mostly to others' values.
#include "tests/fuzz/harness/fuzz.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_bytes, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most_bytes, unsigned seed) {
    (void)most_bytes;
    size_t count = size / sizeof(uint64_t), first = count / 16; // after the table of segments
    for (int left = 1 << rand_r(&seed) % 12; count > 16 && left > 0; left--) {
        size_t at = first + rand_r(&seed) % (count - first);
        size_t other = rand_r(&seed) % 2 ? at - rand_r(&seed) % 2 * (rand_r(&seed) % 2 + 1)
                                         : first + rand_r(&seed) % (count - first);
        uint64_t word;
        memcpy(&word, bytes + other * sizeof word, sizeof word);
        if (other == at)
            word = rand_r(&seed) % 2 ? word ^ UINT64_C(1) << rand_r(&seed) % 64
                                     : (uint64_t)(rand_r(&seed) % 40 - 8);
        memcpy(bytes + at * sizeof word, &word, sizeof word);
    }
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    scan_core(bytes, size);
    return 0;
}
