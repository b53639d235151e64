#include "sampler/os/pages.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

void *pages_map_at(void *address, size_t size, int protection, int flags, int descriptor) {
    long result = syscall(SYS_mmap, address, size, protection, flags, descriptor, 0L);
    return result == -1 ? NULL : (void *)result;
}

static const struct pages_keeper *keeper;

void pages_keep_with(const struct pages_keeper *new_keeper) {
    keeper = new_keeper;
}

void *pages_map(size_t size) {
    if (keeper)
        return keeper->map(size);
    return pages_map_at(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void pages_unmap(void *address, size_t size) {
    if (keeper)
        keeper->forget(address);
    syscall(SYS_munmap, address, size);
}

bool pages_extend(void *address, size_t size, size_t new_size) {
    return syscall(SYS_mremap, address, size, new_size, 0) != -1;
}

bool pages_protect(void *address, size_t size, int protection) {
    return syscall(SYS_mprotect, address, size, protection) == 0;
}

bool pages_advise(void *address, size_t size, int advice) {
    return syscall(SYS_madvise, address, size, advice) == 0;
}

// The probes use futex, the one call that touches a given word and that every sandbox allows.

// This compares the word, and then wakes and moves nobody. It fails with EAGAIN if it differs.
bool pages_word_is(uintptr_t address, uint32_t value) {
    static uint32_t no_waiters;
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &no_waiters, value) >= 0;
}

bool pages_readable(uintptr_t address, size_t size) {
    uintptr_t last = address + size - 1;
    if (last < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page <= last / SMALLEST_PAGE; page++)
        if (!pages_word_is(page * SMALLEST_PAGE, 0) && errno != EAGAIN)
            return false;
    return true;
}

bool pages_copy(void *to, uintptr_t address, size_t size) {
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){to, size}, 1L,
                   &(struct iovec){(void *)address, size}, 1L, 0L) == (long)size;
}

bool pages_commit(void *address) {
    static uint32_t no_waiters;
    return syscall(SYS_futex, &no_waiters, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}
