// jemalloc lets a failed madvise or mmap change errno, even in free and in calls that then succeed.
// Its archive calls these instead, so the fast paths need not save errno. It sets ENOMEM itself.
#include <errno.h>
#include <sys/mman.h>

void *mmap_keeping_errno(void *address, size_t size, int protection, int flags, int descriptor,
                         off_t offset);
int munmap_keeping_errno(void *address, size_t size);
int madvise_keeping_errno(void *address, size_t size, int advice);

void *mmap_keeping_errno(void *address, size_t size, int protection, int flags, int descriptor,
                         off_t offset) {
    int saved_errno = errno;
    void *result = mmap(address, size, protection, flags, descriptor, offset);
    errno = saved_errno;
    return result;
}

int munmap_keeping_errno(void *address, size_t size) {
    int saved_errno = errno, result = munmap(address, size);
    errno = saved_errno;
    return result;
}

int madvise_keeping_errno(void *address, size_t size, int advice) {
    int saved_errno = errno, result = madvise(address, size, advice);
    errno = saved_errno;
    return result;
}
