#include "tools/source/window.h"

#include <assert.h>
#include <sys/param.h>

#include "dump/base/clock.h"
#include "dump/base/settings.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/base/human.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/pid.h"
#include "tools/proc/rate_control.h"
#include "tools/source/processes.h"

bool window_check(const struct window_options *options, struct failure *failure) {
    if (options->has_rate && !options->is_given)
        return fail(failure, "--rate needs --seconds; `heaptally rate` changes the rate for good");
    if (options->rate > RATE_MAX)
        return fail(failure, "--rate: expected a size of at most 4 GiB");
    return !options->is_given || options->duration_ns ||
           fail(failure, "--seconds: expected more than 0");
}

// One process's part in the window.
struct watched {
    struct process *process;
    struct rate_window *rate; // NULL without --rate
    struct snapshot start;
    bool is_late; // it began during the window, so all is new but what it inherited
    bool has_failed;
};

struct window {
    const struct window_options *options;
    bool all;
    struct open_service service;
    ARRAY(struct watched) list; // in the order of the service's processes
    size_t failed_count;
    struct failure last_failure;
};

static void give_up_on(struct window *window, struct watched *watched) {
    service_note_unread(&window->service, process_pid(watched->process), &window->last_failure);
    watched->has_failed = true;
    window->failed_count++;
}

static void watch_new_processes(struct window *window, bool are_late) {
    struct failure *failure = &window->last_failure;
    while (window->list.count < window->service.processes.count) {
        struct process *process = window->service.processes.items[window->list.count];
        struct watched *each = APPEND(window->list);
        *each = (struct watched){process, .is_late = are_late};
        if ((window->options->has_rate &&
             !(each->rate = rate_window_open(process, window->options->rate, failure))) ||
            (!are_late && !process_snapshot(process, &each->start, failure)))
            give_up_on(window, each);
    }
}

// Returns whether any process is still there to watch.
static bool keep_watching(struct window *window) {
    struct failure *failure = &window->last_failure;
    struct ledger_header header;
    ARRAY_EACH (each, window->list)
        if (!each->has_failed && !(each->rate ? rate_window_renew(each->rate, failure)
                                              : process_header(each->process, &header, failure)))
            give_up_on(window, each);
    if (window->all)
        service_open_newcomers(&window->service);
    watch_new_processes(window, true);
    return window->failed_count < window->list.count;
}

static void wait_out(struct window *window) {
    uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + MIN(window->options->duration_ns, INT64_MAX);
    for (bool is_over = false; keep_watching(window) && !is_over;) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        is_over = now_ns >= end_ns || interrupt_wait(MIN(end_ns - now_ns, RATE_WINDOW_RENEW_NS),
                                                     -1) == WOKEN_BY_INTERRUPT;
    }
}

static struct profile *read_watched(void *context, size_t index, struct failure *failure) {
    struct window *window = context;
    assert(index < window->list.count && window->list.items);
    struct watched *each = &window->list.items[index];
    struct profile *profile =
        each->has_failed ? NULL
                         : process_profile_since(each->process, each->is_late ? NULL : &each->start,
                                                 &window->last_failure);
    rate_window_close(each->rate);
    each->rate = NULL;
    if (!profile && !each->has_failed)
        give_up_on(window, each);
    if (!profile)
        fail_because(failure, CAUSE_GONE, "it has been given up on");
    else if (each->is_late)
        forget_inherited(profile, FORGET_EVERYTHING);
    return profile;
}

static bool open_window(struct window *window, const char *argument, struct failure *failure) {
    pid_t pid;
    if (!(window->all ? names_service : names_process)(argument, &pid))
        return fail(failure, "%s: --seconds needs a running process", argument);
    if (window->all)
        return service_open(pid, &window->service, failure);
    return (*APPEND(window->service.processes) = process_open(pid, failure));
}

static struct profile *watch(struct window *window, struct failure *failure) {
    watch_new_processes(window, false);
    char *whom = window->list.count == 1
                     ? format_text("process %d", process_pid(window->list.items[0].process))
                     : format_text("%zu processes", window->list.count);
    if (window->failed_count < window->list.count) {
        say("watching %s for %s; Ctrl-C ends that early and keeps the result", whom,
            human_duration((double)window->options->duration_ns).text);
        wait_out(window);
    }
    free(whom);
    struct profile *profile = window->all
                                  ? service_read(&window->service, read_watched, window, failure)
                                  : read_watched(window, 0, failure);
    if (!profile && !window->all)
        *failure = window->last_failure;
    if (profile)
        profile_add_fact(profile, FACT_WARNING,
                         "this holds only what was allocated in a window of %.1f s",
                         (double)profile->duration_ns / NS_PER_SECOND);
    if (profile && window->failed_count)
        profile_add_fact(profile, FACT_WARNING,
                         "%zu of the processes could not be watched to the end, and are left out",
                         window->failed_count);
    return profile;
}

struct profile *window_watch(const char *argument, const struct window_options *options, bool all,
                             struct failure *failure) {
    struct window window = {.options = options, .all = all};
    if (interrupt_catch(failure) < 0)
        return NULL;
    struct profile *profile =
        open_window(&window, argument, failure) ? watch(&window, failure) : NULL;
    interrupt_release();
    ARRAY_EACH (each, window.list) {
        rate_window_close(each->rate);
        snapshot_end(&each->start);
    }
    free(window.list.items);
    service_close(&window.service);
    return profile;
}
