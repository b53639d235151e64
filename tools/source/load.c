#include "tools/source/load.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "dump/base/units.h"
#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/demangle.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/proc/pid.h"
#include "tools/source/catalog.h"
#include "tools/source/processes.h"

// Reading a dump is what takes a report its time, so only this many more are read for a warning.
#define MOST_DUMPS_READ 3

// A heap that never passed this is a wrapper's, whatever its children took.
#define WRAPPER_HEAP_BYTES MIB
// A child is as large as its parent until it calls exec, so only a larger one has done work of its
// own.
#define NOTABLE_CHILD_FACTOR 2

static struct profile *load_process(pid_t pid, bool peak, struct failure *failure) {
    struct process *process = process_open(pid, failure);
    struct profile *profile = process ? process_profile(process, peak, failure) : NULL;
    process_close(process);
    if (!profile && failure->cause == CAUSE_UNPROFILED && count_profiled_descendants(pid))
        fail_because(
            failure, CAUSE_UNPROFILED,
            "process %d: it is not profiled itself, but has descendants that are; use --all", pid);
    return profile;
}

struct profile *load_unprepared(const char *argument, const struct load_options *options,
                                struct failure *failure) {
    pid_t pid;
    bool peak = options->peak;
    if (options->all && names_service(argument, &pid))
        return load_processes(pid, peak, failure);
    if (names_process(argument, &pid))
        return load_process(pid, peak, failure);
    if (!names_directory(argument))
        return check_peak(read_file(argument, peak ? FILE_PEAK : FILE_WHOLE, false, failure), peak,
                          input_name(argument), failure);
    struct catalog catalog = {0};
    struct profile *profile =
        catalog_list(&catalog, argument, failure)
            ? catalog_load_latest(&catalog, argument, options->all, peak, WITH_PID, failure)
            : NULL;
    catalog_end(&catalog);
    return profile;
}

void mention_idle_filters(filter_set idle, const char *name) {
    static filter_set said;
    for (size_t i = 0; FILTER_NAMES[i]; i++)
        if (idle & ~said & 1U << i)
            say("--%s matches nothing in %s", FILTER_NAMES[i], name);
    said |= idle;
}

bool filter_profile(struct profile *profile, const char *name, const struct filter *filter,
                    struct failure *failure) {
    filter_set idle;
    if (!filter_apply(profile, filter, &idle, failure))
        return false;
    mention_idle_filters(idle, name);
    return true;
}

bool prepare_quietly(struct profile *profile, const char *name, struct symbolizer *symbolizer,
                     const struct filter *filter, filter_set *idle, struct failure *failure) {
    struct failure cause;
    symbolizer_apply(symbolizer, profile);
    demangle_functions(profile);
    if (!apply_drop_frames(profile, &cause))
        return fail(failure, "%s: %s", name, cause.text);
    return filter_apply(profile, filter, idle, failure);
}

bool prepare_profile(struct profile *profile, const char *name, const struct load_options *options,
                     struct failure *failure) {
    struct symbolizer *symbolizer = symbolizer_new(&options->symbols);
    filter_set idle = 0;
    bool is_prepared = prepare_quietly(profile, name, symbolizer, &options->filter, &idle, failure);
    symbolizer_free(symbolizer);
    if (is_prepared)
        mention_idle_filters(idle, name);
    return is_prepared;
}

struct profile *load_profile(const char *argument, const struct load_options *options,
                             struct failure *failure) {
    struct profile *profile = load_unprepared(argument, options, failure);
    if (!profile || !prepare_profile(profile, input_name(argument), options, failure)) {
        profile_free(profile);
        return NULL;
    }
    warn_of_other_processes(profile, argument, 0);
    return profile;
}

static bool is_of_another_process(const char *path, const char *run, int64_t since_ns) {
    struct failure failure;
    struct profile *other = read_file(path, FILE_OUTLINE, true, &failure);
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
    struct catalog catalog = {0};
    struct failure failure;
    bool has_others = false;
    if (run && catalog_list(&catalog, folder, &failure))
        for (size_t i = catalog.files.count - 1, read = 0;
             i-- && read < MOST_DUMPS_READ && !has_others;) {
            const struct dump_file *file = &catalog.files.items[i];
            if (file->problem || strstr(basename(file->path), own_mark))
                continue;
            has_others = is_of_another_process(file->path, run, since_ns);
            read++;
        }
    catalog_end(&catalog);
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

void warn_of_other_processes(struct profile *profile, const char *argument, int64_t since_ns) {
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
