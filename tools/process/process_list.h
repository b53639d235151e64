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
// Returns false, with errno set, if /proc cannot be listed or memory runs out.
bool process_list_all(pid_list *list);

// `root` and then its descendants, profiled or not, as far as memory lasts. One that changes
// parents meanwhile may come twice.
pid_list process_family(pid_t root);
