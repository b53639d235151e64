// Finds profiled processes from /proc's text files. It reads no process's memory.
#pragma once

#include "dump/profile/array.h"

#include <stdint.h>
#include <sys/types.h>

struct process_entry {
    pid_t pid, parent;
    uint64_t resident_bytes;
};

// free(list.items) ends one.
typedef ARRAY(pid_t) pid_list;

// False if the process has gone.
bool process_describe(pid_t pid, struct process_entry *entry);

// Lists, in order of pid, those whose maps this user may read and which show the library.
// Returns false, with errno set, if /proc cannot be listed .
bool process_list_all(pid_list *list);

// `root` and then its descendants, profiled or not. One that changes
// parents meanwhile may come twice.
pid_list process_family(pid_t root);

// What --all means: those of process_family(root) that may be profiled, or for a `root` of 0 those
// of process_list_all. Parents come before their children in a family, nobody comes twice, and this
// command is left out. A descendant whose maps are closed to this user is listed, so that the
// caller's failure to open it can be reported.
pid_list process_list_service(pid_t root);

// Raises this command's limit on open files as far as it may: each process that it reads takes one
// or two.
void allow_many_processes(void);
