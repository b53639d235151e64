// What /proc's text files say of a process. Nothing here reads its memory.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// "/proc/N" for a thread that is alive. Once the main thread has ended, the process's own folder
// shows no memory, no program and no root.
struct proc_folder {
    char path[24];
    pid_t thread; // whose folder it is
};

// Returns 0 or an errno, which is ESRCH if no thread has memory: the process has exited.
int proc_find_folder(pid_t pid, struct proc_folder *folder);

// Opens one of the folder's files with open's flags.
int proc_open(const struct proc_folder *folder, const char *name, int flags);

struct proc_maps {
    uint64_t data_start, data_limit; // the library's writable data; 0 if it is not loaded
    char ledger_path[PATH_MAX];      // empty unless the ledger is a file
};

// Returns 0 or an errno.
int proc_read_maps(const struct proc_folder *folder, struct proc_maps *maps);

struct proc_status {
    pid_t parent;
    pid_t own_pid; // as getpid() in the process gives it, which differs inside a container
    uid_t user;
    bool has_swap;                                          // some of its memory is there
    uint64_t resident_bytes, anonymous_bytes, shared_bytes; // the first includes the others
    char name[16];
};

bool proc_read_status(const struct proc_folder *folder, struct proc_status *status);

// Calls `visit` with each number that names an entry of a directory, until it returns false.
// Returns false, with errno set, if the directory cannot be listed.
bool proc_each_id(const char *directory, bool (*visit)(pid_t id, void *context), void *context);
