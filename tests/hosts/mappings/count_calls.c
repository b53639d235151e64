// A library that wraps mmap and munmap, as a device emulator does, and counts the calls for one
// page. Its constructor makes one, which may be before heaptally has started.
#include "tests/hosts/hazard.h"

static int maps, unmaps;
static void *latest;

void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    __typeof__(mmap) *next = dlsym(RTLD_NEXT, "mmap");
    void *start = next(address, bytes, protection, flags, file, offset);
    if (bytes == PAGE_BYTES && protection == PROT_READ && flags & MAP_ANONYMOUS) {
        maps++;
        latest = start;
    }
    return start;
}

int munmap(void *address, size_t bytes) {
    __typeof__(munmap) *next = dlsym(RTLD_NEXT, "munmap");
    unmaps += address == latest;
    return next(address, bytes);
}

NAMED __attribute__((constructor)) static void map_early(void) {
    __typeof__(mmap) *first = dlsym(RTLD_DEFAULT, "mmap");
    CHECK(first(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

__attribute__((destructor)) static void report(void) {
    printf("%d maps, %d unmaps\n", maps, unmaps);
}
