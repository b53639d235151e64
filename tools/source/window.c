#include "tools/source/window.h"

#include <assert.h>

#include "dump/base/settings.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/base/human.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/pid.h"
#include "tools/proc/window.h"
#include "tools/source/processes.h"

bool window_check(const struct window_options *options, struct failure *failure) {
    if (options->has_rate && !options->is_given)
        return fail(failure, "--rate needs --seconds; `heaptally rate` changes the rate for good");
    if (options->rate > RATE_MAX)
        return fail(failure, "--rate: expected a size of at most 4 GiB");
    return !options->is_given || options->duration_ns ||
           fail(failure, "--seconds: expected more than 0");
}

struct watch {
    struct window window; // its members are in the order of the service's processes
    bool all;
    struct open_service service;
    // Of the first members. Any later one began during the window, so all is new but what it
    // inherited.
    ARRAY(struct snapshot) starts;
};

static void take_in_new_processes(struct watch *watch, bool are_late) {
    struct window *window = &watch->window;
    while (window->members.count < watch->service.processes.count) {
        struct process *process = watch->service.processes.items[window->members.count];
        struct window_member *member = window_join(window, process);
        if (are_late)
            continue;
        struct snapshot *start = APPEND(watch->starts);
        *start = (struct snapshot){0};
        if (!member->is_dropped && !process_snapshot(process, start, &member->failure))
            window_drop(window, member);
    }
}

static bool has_any_left(const struct window *window) {
    return window->dropped_count < window->members.count;
}

static void wait_out(struct watch *watch) {
    for (bool is_interrupted = false;;) {
        uint64_t wait_ns = window_next_wait_ns(&watch->window);
        if (watch->all)
            service_open_newcomers(&watch->service);
        take_in_new_processes(watch, true);
        if (!wait_ns || is_interrupted || !has_any_left(&watch->window))
            return;
        is_interrupted = interrupt_wait(wait_ns, -1) == WOKEN_BY_INTERRUPT;
    }
}

static struct profile *read_member(void *context, size_t index, struct failure *failure) {
    struct watch *watch = context;
    assert(index < watch->window.members.count && watch->window.members.items);
    struct window_member *member = &watch->window.members.items[index];
    struct snapshot *start = index < watch->starts.count ? &watch->starts.items[index] : NULL;
    struct profile *profile =
        member->is_dropped ? NULL : process_profile_since(member->process, start, &member->failure);
    rate_window_close(member->rate);
    member->rate = NULL;
    if (profile && !start)
        forget_inherited(profile, FORGET_EVERYTHING);
    if (profile)
        return profile;
    if (!member->is_dropped)
        window_drop(&watch->window, member);
    service_note_unread(&watch->service, process_pid(member->process), &member->failure);
    if (watch->all)
        fail_because(failure, CAUSE_GONE, "it has been given up on");
    else
        *failure = member->failure;
    return NULL;
}

static bool open_processes(struct watch *watch, const char *argument, struct failure *failure) {
    pid_t pid;
    if (!(watch->all ? names_service : names_process)(argument, &pid))
        return fail(failure, "%s: --seconds needs a running process", argument);
    if (watch->all)
        return service_open(pid, &watch->service, failure);
    return (*APPEND(watch->service.processes) = process_open(pid, failure));
}

static struct profile *watch_processes(struct watch *watch, struct failure *failure) {
    const struct window *window = &watch->window;
    take_in_new_processes(watch, false);
    char *whom = window->members.count == 1
                     ? format_text("process %d", process_pid(window->members.items[0].process))
                     : format_text("%zu processes", window->members.count);
    if (has_any_left(window)) {
        say("watching %s for %s; Ctrl-C ends that early and keeps the result", whom,
            human_duration((double)window->duration_ns).text);
        wait_out(watch);
    }
    free(whom);
    struct profile *profile = watch->all
                                  ? service_read(&watch->service, read_member, watch, failure)
                                  : read_member(watch, 0, failure);
    if (profile)
        profile_add_fact(profile, FACT_WARNING,
                         "this holds only what was allocated in a window of %.1f s",
                         (double)profile->duration_ns / NS_PER_SECOND);
    if (profile && window->dropped_count)
        profile_add_fact(profile, FACT_WARNING,
                         "%zu of the processes could not be watched to the end, and are left out",
                         window->dropped_count);
    return profile;
}

struct profile *window_watch(const char *argument, const struct window_options *options, bool all,
                             struct failure *failure) {
    struct watch watch = {.window = {.duration_ns = options->duration_ns,
                                     .rate = options->rate,
                                     .has_rate = options->has_rate},
                          .all = all};
    if (interrupt_catch(failure) < 0)
        return NULL;
    struct profile *profile =
        open_processes(&watch, argument, failure) ? watch_processes(&watch, failure) : NULL;
    interrupt_release();
    window_end(&watch.window);
    ARRAY_EACH (start, watch.starts)
        snapshot_end(start);
    free(watch.starts.items);
    service_close(&watch.service);
    return profile;
}
