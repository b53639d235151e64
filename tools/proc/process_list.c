#include "tools/proc/process_list.h"

#include "tools/base/memory.h"
#include "tools/proc/proc_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct pids {
    pid_list found;
    pid_t parent; // whose threads are being asked for their children
};

bool process_describe(pid_t pid, struct process_entry *entry) {
    struct proc_folder folder;
    struct proc_status status;
    if (proc_find_folder(pid, &folder) != 0 || !proc_read_status(&folder, &status))
        return false;
    *entry = (struct process_entry){
        .pid = pid, .parent = status.parent, .resident_bytes = status.resident_bytes};
    return true;
}

static bool shows_library(pid_t pid) {
    struct proc_folder folder;
    struct proc_maps maps;
    return proc_find_folder(pid, &folder) == 0 && proc_read_maps(&folder, &maps) == 0 &&
           maps.data_limit != 0;
}

static bool add_if_profiled(pid_t pid, void *list) {
    if (shows_library(pid))
        *APPEND(*(pid_list *)list) = pid;
    return true;
}

bool process_list_all(pid_list *list) {
    *list = (pid_list){0};
    return proc_each_id("/proc", add_if_profiled, list);
}

static bool add_children(pid_t thread, void *context) {
    struct pids *pids = context;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pids->parent, thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return true;
    for (pid_t child; fscanf(file, "%d", &child) == 1;)
        *APPEND(pids->found) = child;
    fclose(file);
    return true;
}

pid_list process_family(pid_t root) {
    struct pids pids = {0};
    *APPEND(pids.found) = root;
    for (size_t next = 0; next < pids.found.count; next++) {
        char threads[32];
        pids.parent = pids.found.items[next];
        snprintf(threads, sizeof threads, "/proc/%d/task", pids.parent);
        proc_each_id(threads, add_children, &pids);
    }
    return pids.found;
}

static bool may_be_profiled(pid_t pid) {
    struct proc_folder folder;
    struct proc_maps maps;
    int error = proc_find_folder(pid, &folder) ?: proc_read_maps(&folder, &maps);
    return error ? error == EACCES || error == EPERM : maps.data_limit != 0;
}

static bool is_among(const pid_t *pids, size_t count, pid_t pid) {
    while (count && pids[count - 1] != pid)
        count--;
    return count > 0;
}

pid_list process_list_service(pid_t root) {
    pid_list list;
    if (root)
        list = process_family(root);
    else
        process_list_all(&list);
    size_t kept = 0;
    ARRAY_EACH (pid, list)
        if (*pid != getpid() && !is_among(list.items, kept, *pid) &&
            (!root || may_be_profiled(*pid)))
            list.items[kept++] = *pid;
    list.count = kept;
    return list;
}

void allow_many_processes(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
