#include "tools/source/window.h"

#include "dump/base/clock.h"
#include "dump/base/settings.h"
#include "dump/profile/heap_profile.h"
#include "tools/base/human.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/pid.h"
#include "tools/proc/rate_control.h"
#include "tools/source/service_load.h"

#include <stdlib.h>

void window_check_or_die(const struct window_options *options) {
    if (options->has_rate && !options->is_given)
        die("--rate needs --seconds; `heaptally rate` changes the rate for good");
    if (options->rate > RATE_MAX)
        die("--rate: expected a size of at most 4 GiB");
    if (options->is_given && options->duration_ns == 0)
        die("--seconds: expected more than 0");
}

// One process's part in --seconds.
struct watched {
    struct process *process;
    struct rate_window *rate; // NULL without --rate
    struct snapshot start;
    bool has_failed;
};

struct window {
    const struct window_options *options;
    bool all;
    struct open_service service;
    ARRAY(struct watched) list;
};

// Without --all there is one process, and its failure is the command's.
static void give_up_on(struct watched *watched, struct window *window,
                       const struct failure *failure) {
    if (!window->all)
        die("%s", failure->text);
    service_note_unread(&window->service, failure);
    watched->has_failed = true;
}

// Returns whether any process is still there to watch.
static bool keep_watching(struct window *window) {
    struct failure failure;
    struct ledger_header header;
    bool has_any = false;
    ARRAY_EACH (each, window->list) {
        if (!each->has_failed && !(each->rate ? rate_window_renew(each->rate, &failure)
                                              : process_header(each->process, &header, &failure)))
            give_up_on(each, window, &failure);
        has_any |= !each->has_failed;
    }
    return has_any;
}

static void wait_out_window(struct window *window) {
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t passed_ns = 0; passed_ns < window->options->duration_ns && keep_watching(window);
         passed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns) {
        uint64_t left_ns = window->options->duration_ns - passed_ns;
        if (interrupt_wait(left_ns < RATE_WINDOW_RENEW_NS ? left_ns : RATE_WINDOW_RENEW_NS, -1) ==
            WOKEN_BY_INTERRUPT)
            return;
    }
}

static void open_watched(const char *source, struct window *window) {
    struct failure failure;
    pid_t pid;
    if (!(window->all ? names_service : names_process)(source, &pid))
        die("%s: --seconds needs a running process", source);
    if (window->all ? !service_open(pid, &window->service, &failure)
                    : !(*APPEND(window->service.processes) = process_open(pid, &failure)))
        die("%s", failure.text);
}

static void start_watching(struct window *window) {
    struct failure failure;
    ARRAY_EACH (process, window->service.processes) {
        struct watched *each = APPEND(window->list);
        each->process = *process;
        if ((window->options->has_rate &&
             !(each->rate = rate_window_open(*process, window->options->rate, &failure))) ||
            !process_snapshot(*process, &each->start, &failure))
            give_up_on(each, window, &failure);
    }
}

static struct profile *end_watching(struct window *window) {
    struct failure failure;
    profile_list profiles = {0};
    ARRAY_EACH (each, window->list) {
        struct profile *profile =
            each->has_failed ? NULL : process_profile_since(each->process, &each->start, &failure);
        rate_window_close(each->rate);
        snapshot_end(&each->start);
        if (!profile && !each->has_failed)
            give_up_on(each, window, &failure);
        if (profile && !window->all)
            return profile;
        if (profile && !profile_list_add(&profiles, profile))
            die("out of memory");
    }
    size_t ended = window->list.count - profiles.count;
    struct profile *sum = service_sum_opened(&window->service, &profiles, &failure);
    if (!sum)
        die("%s", failure.text);
    if (ended)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the processes could not be watched to the end, and are left out",
                         ended);
    return sum;
}

struct profile *window_watch_or_die(const char *source, const struct window_options *options,
                                    bool all) {
    struct window window = {.options = options, .all = all};
    interrupt_catch_or_die();
    open_watched(source, &window);
    start_watching(&window);
    char *whom = window.list.count == 1
                     ? format_text("process %d", process_pid(window.list.items[0].process))
                     : format_text("%zu processes", window.list.count);
    say("watching %s for %s; Ctrl-C ends that early and keeps the result", whom,
        human_duration((double)options->duration_ns).text);
    wait_out_window(&window);
    struct profile *profile = end_watching(&window);
    interrupt_release();
    free(whom);
    free(window.list.items);
    service_close(&window.service);
    return profile;
}
