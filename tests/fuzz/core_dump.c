// Fuzzes the reading of core dumps, through libelf and down to the ledger in them.
#include "tests/fuzz/harness/fuzz.h"
#include "tools/proc/core_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_core(int file, bool peak) {
    struct failure failure = {0};
    struct profile *profile = core_file_profile(file, "core", peak, &failure);
    if (!profile && !failure.text[0])
        abort();
    use_profile(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    int file = memfd_create("core", MFD_CLOEXEC);
    if (write(file, bytes, size) != (ssize_t)size)
        abort();
    read_core(file, false);
    // A ledger may not be larger than its core, so a small input needs a hole at its end.
    if (ftruncate(file, (off_t)(size + MIB)) != 0)
        abort();
    read_core(file, size % 2);
    close(file);
    return 0;
}
