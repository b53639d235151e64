#include "dump/memory/own_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool read_through_proc(void *context, uint64_t address, void *buffer, size_t size) {
    return pread(*(const int *)context, buffer, size, (off_t)address) == (ssize_t)size;
}

static bool read_through_pipe(void *context, uint64_t address, void *buffer, size_t size) {
    const int *ends = context;
    for (size_t done = 0; done < size; done += PIPE_BUF) {
        ssize_t wanted = size - done < PIPE_BUF ? (ssize_t)(size - done) : PIPE_BUF;
        ssize_t sent = syscall(SYS_write, ends[1], address + done, wanted);
        // A write that failed part of the way may have left something, so the pipe is always read.
        if (read(ends[0], (char *)buffer + done, wanted) != wanted || sent != wanted)
            return false;
    }
    return true;
}

// The file needs no system call that a dump does not make anyway, which matters under a seccomp
// filter that was inherited. But there may be no /proc, and a change of user takes the file away.
bool own_memory_open(struct own_memory *memory) {
    *memory = (struct own_memory){{read_through_proc, memory->files},
                                  {open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC), -1}};
    if (memory->files[0] >= 0)
        return true;
    memory->source.read = read_through_pipe;
    return syscall(SYS_pipe2, memory->files, O_CLOEXEC | O_NONBLOCK) == 0;
}

void own_memory_close(struct own_memory *memory) {
    for (int i = 0; i < 2; i++)
        if (memory->files[i] >= 0)
            close(memory->files[i]);
}
