// Pretends to be Python 3.11, with a thread state that can be read in one walk and has gone by the
// next. call_pretender.c runs it.
#include "tests/hosts/host.h"

#include <string.h>
#include <sys/mman.h>

enum { SIZE = 1 << 16, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };
static void *state;
static int times_asked;

const unsigned long Py_Version = 0x030b00f0;

void *PyGILState_GetThisThreadState(void) {
    times_asked++;
    return state;
}

static void take_away(const char *way) {
    if (strcmp(way, "munmap") == 0) {
        CHECK(munmap(state, SIZE) == 0);
    } else if (strcmp(way, "replace") == 0) {
        CHECK(mmap(state, SIZE, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0) == state);
    } else {
        static void *elsewhere;
        elsewhere = elsewhere ? elsewhere : mmap(NULL, SIZE, PROT_NONE, PRIVATE, -1, 0);
        CHECK(mremap(state, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    }
}

NAMED void pretend(const char *way) {
    for (int round = 0; round < 10; round++) {
        state = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
        keep(malloc(101));
        take_away(way);
        keep(malloc(101));
    }
    CHECK(times_asked >= 20);
}
