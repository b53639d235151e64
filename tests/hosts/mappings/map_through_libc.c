// Maps and unmaps through the C library's own table, as ctypes and RTLD_DEEPBIND plugins do.
#include "tests/hosts/hazard.h"

NAMED static void swap_mappings(void *old) {
    void *libc = open_plugin("libc.so.6");
    __typeof__(mmap) *map = dlsym(libc, "mmap");
    __typeof__(munmap) *unmap = dlsym(libc, "munmap");
    CHECK(unmap(old, SURE_BYTES) == 0);
    CHECK(map(NULL, 4 * SURE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

int main(void) {
    swap_mappings(mmap(NULL, SURE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
