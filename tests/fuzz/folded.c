#include "tests/fuzz/harness/fuzz.h"
#include "tools/input/folded_read.h"
#include "tools/input/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct failure failure;
    if (is_folded(bytes, size))
        use_profile(decode_profile(bytes, size, &failure));
    return 0;
}
