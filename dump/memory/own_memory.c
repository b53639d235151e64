#include "dump/memory/own_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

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

bool own_memory_open(struct own_memory *memory) {
    memory->source = (struct memory_source){read_through_pipe, memory->pipe_ends};
    return syscall(SYS_pipe2, memory->pipe_ends, O_CLOEXEC | O_NONBLOCK) == 0;
}

void own_memory_close(struct own_memory *memory) {
    close(memory->pipe_ends[0]);
    close(memory->pipe_ends[1]);
}
