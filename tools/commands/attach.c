// heaptally attach and detach: start and stop sampling in a process that was started without us.
#include "dump/base/clock.h"
#include "dump/base/settings.h"
#include "tools/attach/worker.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/cli/command.h"
#include "tools/launch/library.h"
#include "tools/proc/pid.h"

#include <stdlib.h>
#include <unistd.h>

static struct attach_options options;
static bool all, has_rate;

static bool attach_one(pid_t pid, struct failure *failure) {
    struct attach_outcome outcome;
    if (!attach_process(pid, &options, &outcome, failure))
        return false;
    if (outcome.has_changed)
        say("process %d: attached to the allocator in %s; its threads stood still for %.1f ms", pid,
            outcome.allocators, (double)outcome.pause_ns / NS_PER_MS);
    else
        say("process %d: it is being profiled already", pid);
    return true;
}

static bool detach_one(pid_t pid, struct failure *failure) {
    struct attach_outcome outcome;
    if (!detach_process(pid, &outcome, failure))
        return false;
    if (outcome.has_changed)
        say("process %d: detached; its threads stood still for %.1f ms", pid,
            (double)outcome.pause_ns / NS_PER_MS);
    else
        say("process %d: heaptally is not attached to it", pid);
    return true;
}

// A descendant that has exited meanwhile is no error.
static int for_each_process(const char *operand, bool (*act)(pid_t, struct failure *)) {
    pid_t root;
    if (!parse_pid(operand, &root))
        die("'%s' is not a process id", operand);
    struct failure failure;
    pid_list processes = {0};
    if (all)
        processes = family_without_us(root, getpid());
    else
        *APPEND(processes) = root;
    int status = EXIT_OK;
    ARRAY_EACH (pid, processes)
        if (!act(*pid, &failure) && (*pid == root || failure.cause != CAUSE_GONE)) {
            say("%s", failure.text);
            status = EXIT_ERROR;
        }
    free(processes.items);
    return status;
}

static int run_attach(__attribute__((unused)) int count, char **operands) {
    static struct settings defaults;
    settings_set_defaults(&defaults);
    if (options.rate > RATE_MAX)
        die("--rate: expected a size of at most 4 GiB, such as 64K");
    options.rate = has_rate ? options.rate : defaults.rate;
    options.library = find_library_or_die(OWN_MALLOC_LIBRARY);
    return for_each_process(operands[0], attach_one);
}

static int run_detach(__attribute__((unused)) int count, char **operands) {
    return for_each_process(operands[0], detach_one);
}

#define DESCENDANTS_FLAG \
    { "all", &FLAG_SWITCH, &all, .help = "its descendants too" }

const struct command ATTACH_COMMAND = {
    .name = "attach",
    .summary = "start sampling in a process that was started without heaptally",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Loads the sampler into the process, and puts it in front of the process's own malloc. "
        "Every "
        "command that takes a pid then works, on what has been allocated since. It needs x86-64, "
        "and the same right as a debugger. Where it is not sure to be safe it refuses, and says "
        "why.\n\n"
        "All threads stand still for a few milliseconds, and a timeout of epoll_wait starts "
        "again. "
        "A child that is forked afterwards is not sampled until it is attached to as well.",
    .flags =
        (const struct flag[]){
            DESCENDANTS_FLAG,
            {"rate", &FLAG_SIZE, &options.rate, "SIZE",
             .help = "mean bytes between samples (default: 512K)", .given = &has_rate},
            {0},
        },
    .examples =
        (const struct example[]){
            {"heaptally attach --all 1234", "Start sampling a service and its workers."},
            {"heaptally why 1234 --attach", "Attach, watch, answer and detach."},
            {0},
        },
    .run = run_attach,
};

const struct command DETACH_COMMAND = {
    .name = "detach",
    .summary = "undo an attach",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .description = "Puts the allocator's code back as it was. The profile ends with that, so save "
                   "it first with "
                   "`heaptally dump`. The library stays loaded, and does nothing. Another attach "
                   "starts afresh.",
    .flags = (const struct flag[]){DESCENDANTS_FLAG, {0}},
    .examples =
        (const struct example[]){
            {"heaptally detach --all 1234", "Leave a service and its workers."},
            {0},
        },
    .run = run_detach,
};
