// Links and uses the libraries that the profiler is built on.
#include "tests/hosts/hazard.h"

#define UNW_LOCAL_ONLY
#include <jemalloc/jemalloc.h>
#include <libunwind.h>
#include <protobuf-c/protobuf-c.h>
#include <zlib.h>

NAMED static void use_jemalloc(void) {
    uint64_t before, after;
    size_t size = sizeof before;
    CHECK(mallctl("thread.allocated", &before, &size, NULL, 0) == 0);
    hold();
    CHECK(mallctl("thread.allocated", &after, &size, NULL, 0) == 0);
    CHECK(after - before >= SURE_BYTES);
    free(keep(mallocx(SURE_BYTES, MALLOCX_ZERO)));
}

NAMED static void use_zlib(void) {
    unsigned char packed[100];
    uLongf packed_bytes = sizeof packed;
    CHECK(compress(packed, &packed_bytes, (const Bytef *)"aaaaaaaaaaaaaaaa", 16) == Z_OK);
    printf("%lu bytes packed\n", packed_bytes);
}

NAMED static void use_libunwind(void) {
    unw_context_t context;
    unw_cursor_t cursor;
    CHECK(unw_getcontext(&context) == 0 && unw_init_local(&cursor, &context) == 0);
    int depth = 0;
    while (unw_step(&cursor) > 0)
        depth++;
    void *frames[16];
    printf("%d frames stepped, %d traced\n", depth, unw_backtrace(frames, 16));
}

int main(void) {
    puts("standard output has its buffer now");
    for (int round = 0; round < 2; round++) {
        use_jemalloc();
        use_zlib();
        use_libunwind();
        puts(protobuf_c_version());
        dump("meanwhile");
    }
}
