#include "sampler/os/pages.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *pages_map_at(void *address, size_t size, int protection, int flags, int descriptor) {
    long result = syscall(SYS_mmap, address, size, protection, flags, descriptor, 0L);
    return result == -1 ? NULL : (void *)result;
}

void *pages_map(size_t size) {
    return pages_map_at(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void pages_unmap(void *address, size_t size) {
    syscall(SYS_munmap, address, size);
}

bool pages_protect(void *address, size_t size, int protection) {
    return syscall(SYS_mprotect, address, size, protection) == 0;
}

bool pages_advise(void *address, size_t size, int advice) {
    return syscall(SYS_madvise, address, size, advice) == 0;
}

// Both probes use futex, the one call that touches a given word and that every sandbox allows.

bool pages_readable(uintptr_t address, size_t size) {
    uintptr_t last = address + size - 1;
    if (last < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page <= last / SMALLEST_PAGE; page++) {
        static uint32_t no_waiters;
        // This compares the word, and then wakes and moves nobody.
        if (syscall(SYS_futex, page * SMALLEST_PAGE, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &no_waiters,
                    0) < 0 &&
            errno != EAGAIN)
            return false;
    }
    return true;
}

bool pages_commit(void *address) {
    static uint32_t no_waiters;
    return syscall(SYS_futex, &no_waiters, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}
