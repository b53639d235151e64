// Stands in for libFuzzer in the tests: runs a target once on each file that is named.
#include "tests/fuzz/harness/fuzz.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        struct stat status;
        if (!file || fstat(fileno(file), &status) != 0)
            err(EXIT_FAILURE, "%s", argv[i]);
        size_t size = status.st_size;
        uint8_t *bytes = malloc(size); // no larger, so that reading past the end is caught
        if (!bytes || fread(bytes, 1, size, file) != size)
            err(EXIT_FAILURE, "%s", argv[i]);
        fclose(file);
        fprintf(stderr, "replaying %s\n", argv[i]);
        LLVMFuzzerTestOneInput(bytes, size);
        free(bytes);
    }
    return EXIT_SUCCESS;
}
