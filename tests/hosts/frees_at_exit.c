// Keeps 10 MiB more before each of four dumps, and frees it all in an exit handler, as the
// destructor of a static container would.
//
//     frees_at_exit unrelated   also frees a larger block before the last dump
//     frees_at_exit mapped      also maps and touches 40 MiB before each dump
//     frees_at_exit paused      also stops sampling for a moment after the first dump
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "host.h"

#include <string.h>
#include <sys/mman.h>

enum { DUMPS = 4, EACH_TIME = 1024, OBJECT_BYTES = 10240, MAPPED_BYTES = 40 << 20 };

static void *objects[DUMPS * EACH_TIME];
static size_t count;

NAMED static void keep_more(void) {
    for (int i = 0; i < EACH_TIME; i++) {
        CHECK((objects[count] = keep(malloc(OBJECT_BYTES))));
        memset(objects[count++], 1, OBJECT_BYTES);
    }
}

NAMED static void map_more(void) {
    CHECK(mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

static void free_all(void) {
    while (count)
        free(objects[--count]);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    void *unrelated = strcmp(mode, "unrelated") == 0 ? keep(malloc(64 << 20)) : NULL;
    size_t rate = heaptally_rate();
    CHECK(atexit(free_all) == 0);
    for (int dump = 1; dump <= DUMPS; dump++) {
        keep_more();
        if (strcmp(mode, "mapped") == 0)
            map_more();
        if (strcmp(mode, "paused") == 0 && dump == 2)
            CHECK(heaptally_set_rate(0) == 0 && heaptally_set_rate(rate) == 0);
        if (dump == DUMPS)
            free(unrelated);
        CHECK(heaptally_dump(NULL) == 0);
    }
    return 0;
}
