#include "tools/formats/gperftools_cpu.h"
#include "tests/fuzz/harness/fuzz.h"
#include "tools/source/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct failure failure;
    if (is_gperftools_cpu(bytes, size))
        use_profile(decode_profile(bytes, size, &failure));
    return 0;
}
