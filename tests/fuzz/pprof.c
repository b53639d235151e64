#include "tests/fuzz/harness/fuzz.h"
#include "tools/source/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct failure failure;
    use_profile(decode_profile(bytes, size, &failure));
    return 0;
}
