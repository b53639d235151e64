// Exports functions of its own under names that jemalloc, zlib, protobuf-c and libunwind also use.
#include "tests/hosts/hazard.h"

#define NOT_FOR_THE_PROFILER(name) \
    void name(void) {              \
        CHECK(!#name);             \
    }

NOT_FOR_THE_PROFILER(mallctl)
NOT_FOR_THE_PROFILER(crc32)
NOT_FOR_THE_PROFILER(deflate)
NOT_FOR_THE_PROFILER(protobuf_c_message_pack)
NOT_FOR_THE_PROFILER(protobuf_c_message_pack_to_buffer)
NOT_FOR_THE_PROFILER(_Ux86_64_step)
NOT_FOR_THE_PROFILER(_Ux86_64_get_reg)

int main(void) {
    hold();
    puts("done");
}
