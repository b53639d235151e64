#include "tools/source/other_processes.h"

#include "dump/base/units.h"
#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/human.h"
#include "tools/proc/pid.h"
#include "tools/proc/process_list.h"
#include "tools/source/directory.h"
#include "tools/source/load.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Reading a dump is what takes a report its time, so only this many more are read for a warning.
#define MOST_DUMPS_READ 3

// A heap that never passed this is a wrapper's, whatever its children took.
#define WRAPPER_HEAP_BYTES MIB
// A child is as large as its parent until it calls exec, so only a larger one has done work of its
// own.
#define NOTABLE_CHILD_FACTOR 2

size_t count_profiled_descendants(pid_t pid) {
    pid_list family = process_list_service(pid);
    size_t count = family.count - (family.count && family.items[0] == pid);
    free(family.items);
    return count;
}

static bool is_of_another_process(const char *path, const char *run, int64_t since_ns) {
    struct failure failure;
    struct profile *other = load_file(path, false, &failure);
    const char *other_run = other && other->time_ns >= since_ns && !other->duration_ns &&
                                    !profile_fact(other, FACT_PROCESSES)
                                ? profile_fact(other, FACT_RUN)
                                : NULL;
    bool is_another = other_run && strcmp(other_run, run) != 0;
    profile_free(other);
    return is_another;
}

// A file with the process's own pid in its name, as by default, is not worth reading.
static bool has_other_processes(const char *folder, const struct profile *profile,
                                int64_t since_ns) {
    const char *run = profile_fact(profile, FACT_RUN);
    char own_mark[32];
    snprintf(own_mark, sizeof own_mark, ".%.20s.", profile_fact(profile, FACT_PID) ?: "");
    path_list paths = {0};
    struct failure failure;
    bool has_others = false;
    if (run && expand_argument(folder, &paths, &failure)) {
        for (size_t i = paths.count, read = 0; i-- && read < MOST_DUMPS_READ && !has_others;) {
            if (i + 1 == paths.count || strstr(basename(paths.items[i]), own_mark))
                continue;
            has_others = is_of_another_process(paths.items[i], run, since_ns);
            read++;
        }
    }
    path_list_end(&paths);
    return has_others;
}

void warn_of_descendants(struct profile *profile, pid_t pid) {
    size_t count = profile_fact(profile, FACT_PROCESSES) ? 0 : count_profiled_descendants(pid);
    char text[128];
    snprintf(text, sizeof text,
             "this is process %d alone; --all adds its %zu profiled descendant%s", pid, count,
             count == 1 ? "" : "s");
    if (count)
        profile_add_fact_once(profile, FACT_WARNING, text);
}

static void warn_of_children(struct profile *profile) {
    int64_t running = count_fact(profile, FACT_CHILDREN_RUNNING, 0);
    double child_bytes = (double)count_fact(profile, FACT_CHILDREN_RSS, 0);
    double heap_bytes = (double)count_fact(profile, FACT_PEAK_BYTES, 0);
    double own_bytes = fmax(heap_bytes, (double)count_fact(profile, FACT_MEMORY_ANONYMOUS, 0));
    if (running)
        profile_add_fact_once(profile, FACT_WARNING,
                              "child processes were running, and their heaps are not in their "
                              "parent's dump; --all takes in a whole service");
    else if (child_bytes > 0 &&
             (heap_bytes < WRAPPER_HEAP_BYTES || child_bytes > NOTABLE_CHILD_FACTOR * own_bytes)) {
        char text[256];
        snprintf(text, sizeof text,
                 "the work may have been in a child process: one took %s, which is not in this "
                 "profile. Use `run --at-exit --out DIR/`, and then --all on DIR",
                 human_bytes(child_bytes).text);
        profile_add_fact_once(profile, FACT_WARNING, text);
    }
}

static void warn_of_others(struct profile *profile, const char *argument, int64_t since_ns) {
    pid_t pid;
    if (names_process(argument, &pid))
        warn_of_descendants(profile, pid);
    else if (names_directory(argument) && !profile_fact(profile, FACT_PROCESSES) &&
             has_other_processes(argument, profile, since_ns))
        profile_add_fact_once(profile, FACT_WARNING,
                              "this is one process, and the directory has dumps of others too; "
                              "--all takes in the latest of each");
    else
        warn_of_children(profile);
}

void warn_of_other_processes(struct profile *profile, const char *argument) {
    warn_of_others(profile, argument, 0);
}

void warn_of_concurrent_processes(struct profile *profile, const char *argument) {
    warn_of_others(profile, argument, count_fact(profile, FACT_STARTED, 0));
}
