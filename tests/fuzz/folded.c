#include "tests/fuzz/harness/fuzz.h"
#include "tools/input/folded_read.h"
#include "tools/input/unread_formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct failure failure;
    if (!unread_format(bytes, size) && is_folded(bytes, size))
        use_profile(folded_read(bytes, size, &failure));
    return 0;
}
