// jemalloc lets a failed madvise or mmap change errno, even in free and in calls that then succeed.
// Its archive calls these instead, so the fast paths need not save errno.
#include "alloc/hooks/mapping_hooks.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap_keeping_errno(void *address, size_t size, int protection, int flags, int descriptor,
                         off_t offset);
int munmap_keeping_errno(void *address, size_t size);
int madvise_keeping_errno(void *address, size_t size, int advice);

void *mmap_keeping_errno(void *address, size_t size, int protection, int flags, int descriptor,
                         off_t offset) {
    int saved_errno = errno;
    size_of_jemallocs_call = size;
    // A program's own mmap may allocate, which deadlocks a thread that is setting up its arena. The
    // program may know that it never has such a thread, but it does not know of ours.
    void *result =
        allocations_are_own()
            ? (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset)
            : mmap(address, size, protection, flags, descriptor, offset);
    size_of_jemallocs_call = 0;
    errno = saved_errno;
    return result;
}

int munmap_keeping_errno(void *address, size_t size) {
    size_of_jemallocs_call = size;
    int saved_errno = errno, result = munmap(address, size);
    size_of_jemallocs_call = 0;
    errno = saved_errno;
    return result;
}

int madvise_keeping_errno(void *address, size_t size, int advice) {
    int saved_errno = errno, result = madvise(address, size, advice);
    errno = saved_errno;
    return result;
}
