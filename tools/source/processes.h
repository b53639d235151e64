// The running processes of a service, for --all.
#pragma once

#include "tools/analysis/merge/service.h"
#include "tools/proc/process.h"
#include "tools/proc/process_list.h"

struct open_service {
    pid_t root;
    ARRAY(struct process *) processes; // those that could be opened; parents come before children
    pid_list unread;                   // those that could not be opened or read
    struct failure first_unread;
};

// Opens `root` and its descendants or, for 0, every profiled process. It fails only if there is
// none to read. The service needs service_close whatever the result.
bool service_open(pid_t root, struct open_service *service, struct failure *failure);
// Appends the processes that have started since, or have replaced their program.
void service_open_newcomers(struct open_service *service);
void service_close(struct open_service *service);

// Notes that one of them could not be read. One that has ended is simply no longer in the service.
void service_note_unread(struct open_service *service, pid_t pid, const struct failure *failure);

// Returns the profile of the service's process with this index, or NULL.
typedef struct profile *process_reader(void *context, size_t index, struct failure *failure);
// Reads one process at a time and sums them, with a warning of those that are missing.
struct profile *service_read(struct open_service *service, process_reader *read, void *context,
                             struct failure *failure);

// Opens, reads and sums the processes. Both return NULL on failure.
struct profile *load_processes(pid_t root, bool peak, struct failure *failure);

// How many of a process's descendants may be profiled.
size_t count_profiled_descendants(pid_t pid);
