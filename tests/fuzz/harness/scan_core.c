#include "tests/fuzz/harness/fuzz.h"
#include "tools/render/holders_report.h"
#include "tools/scan/scan.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// jemalloc's tables are megabytes of zeros, which the seeds keep in a hole after their end.
#define FILE_BYTES (32 * MIB)

static void use_holders(struct profile *profile) {
    struct failure failure;
    struct naming naming = {0};
    struct holders_answer answer;
    if (find_holders(&answer, profile, "core", &naming, &(struct filter){0}, &failure))
        json_decref(json_holder_rows(&answer));
    holders_answer_end(&answer);
}

void scan_core(const uint8_t *bytes, size_t size) {
    int file = memfd_create("core", MFD_CLOEXEC);
    if (write(file, bytes, size) != (ssize_t)size || ftruncate(file, FILE_BYTES) != 0)
        abort();
    struct failure failure = {0};
    struct profile *profile = NULL;
    struct target *target = target_open_core(file, "core", &failure);
    if (target) {
        struct scan scan;
        struct scan_options options = {.allowed_bytes = 64 * MIB};
        if (scan_heap(&scan, target, &options, &failure))
            profile = scan_profile(&scan, &failure);
        scan_end(&scan);
        target->close(target);
    }
    if (!profile && !failure.text[0])
        abort();
    if (profile)
        use_holders(profile);
    use_profile(profile);
    close(file);
}
