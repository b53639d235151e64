#include "tools/proc/pause.h"

#include "tools/base/memory.h"
#include "tools/proc/proc_files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct pausing {
    paused_threads *paused;
    size_t sorted_count; // those of earlier rounds
    int error;
};

static int by_id(const void *left, const void *right) {
    const struct paused_thread *a = left, *b = right;
    return a->id - b->id;
}

// ptrace refuses a thread that has ended with the same error as one that it may not touch.
static bool has_ended(pid_t id) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/statm", id);
    FILE *file = fopen(path, "re");
    int first = file ? getc(file) : EOF;
    if (file)
        fclose(file);
    return first == EOF || first == '0';
}

static bool pause_thread(pid_t id, void *context) {
    struct pausing *pausing = context;
    struct paused_thread thread = {.id = id};
    if (pausing->sorted_count &&
        bsearch(&thread, pausing->paused->items, pausing->sorted_count, sizeof thread, by_id))
        return true;
    if (ptrace(PTRACE_SEIZE, id, 0, 0) != 0) {
        int error = errno;
        pausing->error = has_ended(id) ? 0 : error;
        return !pausing->error;
    }
    int status;
    ptrace(PTRACE_INTERRUPT, id, 0, 0);
    if (waitpid(id, &status, __WALL) != id || !WIFSTOPPED(status))
        return true;
    thread.signal = status >> 16 ? 0 : WSTOPSIG(status);
    *APPEND(*pausing->paused) = thread;
    return true;
}

// A thread that is not yet stopped can start another, so this goes on until a round finds none.
bool pause_threads(pid_t pid, paused_threads *paused, struct failure *failure) {
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    struct pausing pausing = {.paused = paused};
    do {
        SORT(*paused, by_id);
        pausing.sorted_count = paused->count;
        proc_each_id(folder, pause_thread, &pausing);
    } while (!pausing.error && paused->count > pausing.sorted_count);
    return !pausing.error ||
           fail(failure, "process %d: cannot pause it: %s; is a debugger attached to it?", pid,
                strerror(pausing.error));
}

void resume_threads(paused_threads *paused) {
    ARRAY_EACH (thread, *paused)
        ptrace(PTRACE_DETACH, thread->id, 0, (long)thread->signal);
    free(paused->items);
    *paused = (paused_threads){0};
}
