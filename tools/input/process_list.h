// Finds profiled processes from /proc's text files. It reads no process's memory.
#pragma once

#include "dump/array.h"

#include <stdint.h>
#include <sys/types.h>

struct process_entry {
    pid_t pid, parent;
    uid_t user;
    uint64_t resident_bytes;
};

// free(list.items) ends one.
typedef ARRAY(struct process_entry) process_list;

// False if the process has gone.
bool process_describe(pid_t pid, struct process_entry *entry);

// Both append, in order of pid, those whose maps this user may read and which show the library.
// They return false, with errno set, if /proc cannot be listed or memory runs out.
bool process_list_all(process_list *list);
// `root` and its descendants, also those below a process that is not profiled.
bool process_list_family(pid_t root, process_list *list);
