#include "tools/source/service_load.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/proc/pid.h"
#include "tools/proc/process_list.h"
#include "tools/source/directory.h"
#include "tools/source/load.h"

#include <math.h>
#include <stdlib.h>

// Dumps that are asked for together come within seconds, even on a busy machine.
#define NOTABLE_SPREAD_NS (10 * NS_PER_SECOND)

void service_note_unread(struct open_service *service, const struct failure *failure) {
    if (failure->cause != CAUSE_GONE && failure->cause != CAUSE_UNPROFILED &&
        !service->unread_count++)
        service->first_unread = *failure;
}

void service_take(struct open_service *service, struct profile *profile, profile_list *profiles,
                  struct failure *failure) {
    if (!profile || !(profile_list_add(profiles, profile) || fail(failure, "out of memory")))
        service_note_unread(service, failure);
}

static bool fail_for_want_of_processes(pid_t root, const struct open_service *service,
                                       struct failure *failure) {
    if (service->unread_count) {
        *failure = service->first_unread;
        return false;
    }
    if (!root)
        return fail_because(failure, CAUSE_UNPROFILED,
                            "no process that you may look at runs with libheaptally.so");
    if (!process_describe(root, &(struct process_entry){0}))
        return fail_because(failure, CAUSE_GONE, "process %d: no such process", root);
    return fail_because(
        failure, CAUSE_UNPROFILED,
        "process %d: neither it nor any descendant runs with libheaptally.so; start "
        "it with `heaptally run` or LD_PRELOAD",
        root);
}

bool service_open(pid_t root, struct open_service *service, struct failure *failure) {
    *service = (struct open_service){0};
    allow_many_processes();
    pid_list pids = process_list_service(root);
    ARRAY_EACH (pid, pids) {
        struct process *process = process_open(*pid, failure), **entry = NULL;
        if (process && !(entry = APPEND(service->processes))) {
            process_close(process);
            fail(failure, "out of memory");
        }
        if (entry)
            *entry = process;
        else
            service_note_unread(service, failure);
    }
    free(pids.items);
    return service->processes.count || fail_for_want_of_processes(root, service, failure);
}

void service_close(struct open_service *service) {
    ARRAY_EACH (process, service->processes)
        process_close(*process);
    free(service->processes.items);
}

struct profile *service_sum_opened(const struct open_service *service, profile_list *profiles,
                                   struct failure *failure) {
    if (!profiles->count) {
        if (service->unread_count)
            *failure = service->first_unread;
        else
            fail_because(failure, CAUSE_GONE, "all of the processes have exited");
        return NULL;
    }
    struct profile *sum = service_sum(profiles, WITH_PID, failure);
    if (sum && service->unread_count)
        profile_add_fact(
            sum, FACT_WARNING,
            "%zu more of the processes could not be read, so any heap there is missing; %s",
            service->unread_count, service->first_unread.text);
    return sum;
}

struct profile *load_processes(pid_t root, bool peak, struct failure *failure) {
    struct open_service service;
    struct profile *sum = NULL;
    if (service_open(root, &service, failure)) {
        profile_list profiles = {0};
        ARRAY_EACH (process, service.processes)
            service_take(&service, process_profile(*process, peak, failure), &profiles, failure);
        sum = service_sum_opened(&service, &profiles, failure);
    }
    service_close(&service);
    return sum;
}

struct profile *load_service_files(const text_list *paths, bool peak, enum process_labels labels,
                                   struct failure *failure) {
    profile_list profiles = {0};
    ARRAY_EACH (path, *paths) {
        struct profile *profile = load_file(*path, peak, failure);
        if (!profile || !(profile_list_add(&profiles, profile) || fail(failure, "out of memory"))) {
            profile_list_end(&profiles);
            return NULL;
        }
    }
    return service_sum(&profiles, labels, failure);
}

static void warn_of_ended_processes(const struct dump_catalog *catalog, struct profile *sum) {
    size_t exited = 0;
    double spread_ns = 0;
    ARRAY_EACH (process, catalog->processes) {
        const struct catalogued_dump *dump = &catalog->dumps.items[process->latest];
        exited += dump->is_at_exit;
        spread_ns = fmax(spread_ns, (double)sum->time_ns - (double)dump->time_ns);
    }
    if (spread_ns > (double)NOTABLE_SPREAD_NS)
        profile_add_fact(sum, FACT_WARNING,
                         "the processes' latest dumps are up to %s apart, so some of them may have "
                         "ended before the last was taken",
                         human_duration(spread_ns).text);
    if (exited && exited < catalog->processes.count)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the %zu processes had exited, and count with what they held then",
                         exited, catalog->processes.count);
}

struct profile *load_latest_dumps(const struct dump_catalog *catalog, bool peak,
                                  enum process_labels labels, struct failure *failure) {
    text_list paths = {0};
    bool ok = true;
    ARRAY_EACH (process, catalog->processes)
        ok = ok && (dump_catalog_pick(catalog, process->latest, &paths) ||
                    fail(failure, "out of memory"));
    struct profile *sum = ok ? load_service_files(&paths, peak, labels, failure) : NULL;
    free(paths.items);
    if (sum)
        warn_of_ended_processes(catalog, sum);
    if (sum && catalog->anonymous_count)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the directory's files do not say which process they are of, and "
                         "are left out",
                         catalog->anonymous_count);
    return sum;
}

static struct profile *load_dumps(const char *folder, bool peak, struct failure *failure) {
    struct dump_catalog catalog = {0};
    struct profile *sum = NULL;
    bool is_listed = dump_catalog_update(&catalog, folder, failure);
    if (is_listed && catalog.processes.count)
        sum = load_latest_dumps(&catalog, peak, WITH_PID, failure);
    else if (is_listed && catalog.anonymous_count)
        fail(failure,
             "%s: its files do not say which process they are of, so --all cannot choose among "
             "them; name one of each to `heaptally merge`",
             folder);
    else if (is_listed) // they may be sums already
        sum = load_unprepared(folder, &(struct load_options){.peak = peak}, failure);
    dump_catalog_end(&catalog);
    return sum;
}

static struct profile *load_folder(const char *folder, bool peak, struct failure *failure) {
    path_list dumps = {0}, ledgers = {0};
    struct profile *sum = NULL;
    if (expand_argument(folder, &dumps, failure))
        sum = load_dumps(folder, peak, failure);
    else if (list_ledger_files(folder, &ledgers))
        sum = load_service_files(&(text_list){(const char **)ledgers.items, ledgers.count, 0}, peak,
                                 WITH_PID, failure);
    path_list_end(&dumps);
    path_list_end(&ledgers);
    return sum;
}

struct profile *load_service(const char *argument, bool peak, struct failure *failure) {
    pid_t root;
    if (names_service(argument, &root))
        return load_processes(root, peak, failure);
    return names_directory(argument) ? load_folder(argument, peak, failure)
                                     : load_file(argument, peak, failure);
}
