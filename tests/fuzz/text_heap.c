#include "tools/input/text_heap.h"
#include "tests/fuzz/harness/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char error[256];
    if (is_text_heap(bytes, size))
        profile_free(text_heap_read(bytes, size, error, sizeof error));
    return 0;
}
