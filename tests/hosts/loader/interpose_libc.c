// Defines its own dl_iterate_phdr, mmap, mprotect and open, which allocate, as tracers do.
#include "tests/hosts/hazard.h"

#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <sys/syscall.h>

static bool is_tracing;

// jemalloc calls mmap too. The block comes from its thread cache, which needs no lock.
NAMED static void trace_call(void) {
    if (is_tracing)
        free(keep(malloc(24)));
}

// Runs before any library's constructor.
static void start_tracing(void) {
    free(keep(malloc(24)));
    is_tracing = true;
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = start_tracing;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    trace_call();
    __typeof__(dl_iterate_phdr) *next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    return next(visit, context);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    trace_call();
    return (void *)syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
}

int mprotect(void *address, size_t bytes, int protection) {
    trace_call();
    return syscall(SYS_mprotect, address, bytes, protection);
}

int open(const char *path, int flags, ...) {
    trace_call();
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
int open64(const char *, int, ...) __attribute__((alias("open")));

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (int i = 0; i < 20000; i++) // enough to make the profiler's tables grow
        keep(malloc(100));
    hold();
    find_function(open_plugin(argv[1]), "plugin_allocate")();
    puts("done");
}
