#include "tools/source/processes.h"

#include <unistd.h>

#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"

void service_note_unread(struct open_service *service, pid_t pid, const struct failure *failure) {
    if (failure->cause == CAUSE_GONE || failure->cause == CAUSE_UNPROFILED)
        return;
    if (!service->unread.count)
        service->first_unread = *failure;
    *APPEND(service->unread) = pid;
}

static bool fail_for_want_of_processes(pid_t root, const struct open_service *service,
                                       struct failure *failure) {
    if (service->unread.count) {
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

struct dated_process {
    struct process *process;
    uint64_t began_ns;
};

// Two forks within one tick of the clock go by their pids.
static int oldest_first(const void *left, const void *right) {
    const struct dated_process *a = left, *b = right;
    if (a->began_ns != b->began_ns)
        return a->began_ns < b->began_ns ? -1 : 1;
    return process_pid(a->process) - process_pid(b->process);
}

static bool is_known(const struct open_service *service, pid_t pid) {
    struct ledger_header header;
    struct failure failure;
    ARRAY_EACH (unread, service->unread)
        if (*unread == pid)
            return true;
    ARRAY_EACH (process, service->processes)
        if (process_pid(*process) == pid && process_header(*process, &header, &failure))
            return true;
    return false;
}

void service_open_newcomers(struct open_service *service) {
    ARRAY(struct dated_process) added = {0};
    pid_list pids = process_list_service(service->root);
    ARRAY_EACH (pid, pids) {
        struct ledger_header header;
        struct failure failure;
        if (is_known(service, *pid))
            continue;
        struct process *process = process_open(*pid, &failure);
        if (process && process_header(process, &header, &failure)) {
            *APPEND(added) = (struct dated_process){process, header.started_ns + header.forked_ns};
        } else {
            process_close(process);
            service_note_unread(service, *pid, &failure);
        }
    }
    SORT(added, oldest_first);
    ARRAY_EACH (each, added)
        *APPEND(service->processes) = each->process;
    free(added.items);
    free(pids.items);
}

bool service_open(pid_t root, struct open_service *service, struct failure *failure) {
    *service = (struct open_service){.root = root};
    allow_many_processes();
    service_open_newcomers(service);
    return service->processes.count || fail_for_want_of_processes(root, service, failure);
}

void service_close(struct open_service *service) {
    ARRAY_EACH (process, service->processes)
        process_close(*process);
    free(service->processes.items);
    free(service->unread.items);
}

struct profile *service_read(struct open_service *service, process_reader *read, void *context,
                             struct failure *failure) {
    struct service_sum *summing = service_sum_new(WITH_PID);
    bool is_good = true;
    for (size_t i = 0; is_good && i < service->processes.count; i++) {
        struct profile *profile = read(context, i, failure);
        if (profile)
            is_good = service_sum_add(summing, profile, failure);
        else
            service_note_unread(service, process_pid(service->processes.items[i]), failure);
    }
    struct profile *sum = service_sum_end(summing);
    size_t unread_count = service->unread.count;
    if (sum && unread_count) {
        profile_add_fact(
            sum, FACT_WARNING,
            "%zu more of the processes could not be read, so any heap there is missing; %s",
            unread_count, service->first_unread.text);
        profile_add_fact(sum, "#" FACT_LEFT_OUT, "%zu", unread_count);
    } else if (!sum && is_good && unread_count) {
        *failure = service->first_unread;
    } else if (!sum && is_good) {
        fail_because(failure, CAUSE_GONE, "all of the processes have exited");
    }
    return sum;
}

struct heap_reading {
    struct open_service service;
    bool peak;
};

static struct profile *read_heap(void *context, size_t index, struct failure *failure) {
    const struct heap_reading *reading = context;
    struct process *process = reading->service.processes.items[index];
    struct profile *profile = process_profile(process, reading->peak, failure);
    if (!profile || process_header(process, &(struct ledger_header){0}, failure))
        return profile;
    // One that has ended meanwhile has no account of RSS, and the sum would then have none.
    profile_free(profile);
    return NULL;
}

struct profile *load_processes(pid_t root, bool peak, struct failure *failure) {
    struct heap_reading reading = {.peak = peak};
    struct profile *sum = service_open(root, &reading.service, failure)
                              ? service_read(&reading.service, read_heap, &reading, failure)
                              : NULL;
    service_close(&reading.service);
    return sum;
}

size_t count_profiled_descendants(pid_t pid) {
    pid_list family = process_list_service(pid);
    size_t count = family.count - (family.count && family.items[0] == pid);
    free(family.items);
    return count;
}
