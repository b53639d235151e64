// Makes two million distinct "stacks" or "labels", or as many live "blocks", and records how much
// its resident memory grew.
#include "tests/hosts/hazard.h"

enum { LEVELS = 21, COUNT = 1 << LEVELS, FREED_BYTES = 8192, KEPT_BYTES = 8 };

NAMED static void branch(unsigned path, int levels) {
    if (levels == 0) {
        free(keep(malloc(FREED_BYTES)));
    } else if (path & 1) {
        branch(path >> 1, levels - 1);
        __asm__ volatile("nop"); // or the two calls would be merged
    } else {
        branch(path >> 1, levels - 1);
    }
}

NAMED static void serve_request(unsigned number) {
    char id[16];
    snprintf(id, sizeof id, "%u", number);
    HEAPTALLY_LABEL_SCOPE("request", id);
    free(keep(malloc(FREED_BYTES)));
}

NAMED static void keep_block(unsigned number) {
    *(unsigned *)keep(malloc(KEPT_BYTES)) = number;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    free(hold());
    long before_kib = status_field("RssAnon");
    for (unsigned i = 0; i < COUNT; i++) {
        if (strcmp(argv[1], "stacks") == 0)
            branch(i, LEVELS);
        else if (strcmp(argv[1], "labels") == 0)
            serve_request(i);
        else
            keep_block(i);
    }
    record("growth_kib", status_field("RssAnon") - before_kib);
    puts("done");
}
