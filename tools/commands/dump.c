// heaptally dump: a profile from a process that takes no part, or from what one left behind.
#include "dump/base/clock.h"
#include "dump/base/settings.h"
#include "dump/profile/heap_profile.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/shared_flags.h"
#include "tools/holders/scan_argument.h"
#include "tools/input/load.h"
#include "tools/input/other_processes.h"
#include "tools/input/service_load.h"
#include "tools/output/file.h"
#include "tools/output/human.h"
#include "tools/output/message.h"
#include "tools/process/pid.h"
#include "tools/process/rate_control.h"
#include "tools/reports/report_parts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *output_path;
    uint64_t window_ns, rate;
    struct scan_flags scanning;
    bool all, holders, peak, has_window, has_rate;
} options;

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static void check_options(const char *source) {
    if (options.has_rate && !options.has_window)
        die("--rate needs --seconds; `heaptally rate` changes the rate for good");
    if (options.rate > RATE_MAX)
        die("--rate: expected a size of at most 4 GiB");
    if (options.has_window && options.window_ns == 0)
        die("--seconds: expected more than 0");
    if (options.has_window && options.peak)
        die("--peak does not go with --seconds: a window has no peak of its own");
    if (options.holders && (options.peak || options.has_window || options.all))
        die("--holders scans one heap as it is now, so it does not go with --%s",
            options.peak  ? "peak"
            : options.all ? "all"
                          : "seconds");
    if (!options.holders && scan_flags_are_given(&options.scanning))
        die("--pause, --read-swap and --scan-memory go with --holders");
    if (options.output_path && is_same_file(source, options.output_path))
        die("%s: will not write the profile over its source", source);
    if (!options.output_path && access(".", W_OK) != 0)
        die("cannot write in the current directory (%s); use -o FILE", strerror(errno));
}

// One process's part in --seconds.
struct watched {
    struct process *process;
    struct rate_window *rate; // NULL without --rate
    struct snapshot start;
    bool has_failed;
};

typedef ARRAY(struct watched) watched_list;

// Without --all there is one process, and its failure is the command's.
static void give_up_on(struct watched *watched, struct open_service *service,
                       const struct failure *failure) {
    if (!options.all)
        die("%s", failure->text);
    service_note_unread(service, failure);
    watched->has_failed = true;
}

// Returns whether any process is still there to watch.
static bool keep_watching(watched_list *list, struct open_service *service) {
    struct failure failure;
    struct ledger_header header;
    bool has_any = false;
    ARRAY_EACH (each, *list) {
        if (!each->has_failed && !(each->rate ? rate_window_renew(each->rate, &failure)
                                              : process_header(each->process, &header, &failure)))
            give_up_on(each, service, &failure);
        has_any |= !each->has_failed;
    }
    return has_any;
}

static void wait_out_window(watched_list *list, struct open_service *service) {
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t passed_ns = 0; passed_ns < options.window_ns && keep_watching(list, service);
         passed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns) {
        uint64_t left_ns = options.window_ns - passed_ns;
        if (interrupt_wait(left_ns < RATE_WINDOW_RENEW_NS ? left_ns : RATE_WINDOW_RENEW_NS, -1) ==
            WOKEN_BY_INTERRUPT)
            return;
    }
}

static void open_watched(const char *source, struct open_service *service) {
    struct failure failure;
    pid_t pid;
    if (!(options.all ? names_service : names_process)(source, &pid))
        die("%s: --seconds needs a running process", source);
    if (options.all ? !service_open(pid, service, &failure)
                    : !(*(struct process **)or_die(ARRAY_EXTEND(service->processes, 1)) =
                            process_open(pid, &failure)))
        die("%s", failure.text);
}

static watched_list start_watching(struct open_service *service) {
    struct failure failure;
    watched_list list = {0};
    ARRAY_EACH (process, service->processes) {
        struct watched *each = or_die(ARRAY_EXTEND(list, 1));
        each->process = *process;
        if ((options.has_rate &&
             !(each->rate = rate_window_open(*process, options.rate, &failure))) ||
            !process_snapshot(*process, &each->start, &failure))
            give_up_on(each, service, &failure);
    }
    return list;
}

static struct profile *end_watching(watched_list *list, struct open_service *service) {
    struct failure failure;
    profile_list profiles = {0};
    ARRAY_EACH (each, *list) {
        struct profile *profile =
            each->has_failed ? NULL : process_profile_since(each->process, &each->start, &failure);
        rate_window_close(each->rate);
        snapshot_end(&each->start);
        if (!profile && !each->has_failed)
            give_up_on(each, service, &failure);
        if (profile && !options.all)
            return profile;
        if (profile && !profile_list_add(&profiles, profile))
            die("out of memory");
    }
    size_t ended = list->count - profiles.count;
    struct profile *sum = service_sum_opened(service, &profiles, &failure);
    if (!sum)
        die("%s", failure.text);
    if (ended)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the processes could not be watched to the end, and are left out",
                         ended);
    return sum;
}

static struct profile *watch_window(const char *source) {
    struct open_service service = {0};
    interrupt_catch_or_die();
    open_watched(source, &service);
    watched_list list = start_watching(&service);
    char *whom = list.count == 1 ? format_or_die("process %d", process_pid(list.items[0].process))
                                 : format_or_die("%zu processes", list.count);
    say("watching %s for %s; Ctrl-C ends that early and keeps the result", whom,
        human_duration((double)options.window_ns).text);
    wait_out_window(&list, &service);
    struct profile *profile = end_watching(&list, &service);
    interrupt_release();
    free(whom);
    free(list.items);
    service_close(&service);
    return profile;
}

static struct profile *read_source(const char *source) {
    if (options.holders)
        return scan_argument_or_die(source, &options.scanning);
    struct failure failure;
    struct profile *profile = load_unprepared(
        source, &(struct load_options){.peak = options.peak, .all = options.all}, &failure);
    if (!profile)
        die("%s", failure.text);
    return profile;
}

static int run_dump(__attribute__((unused)) int count, char **operands) {
    const char *source = operands[0];
    check_options(source);
    FILE *out = options.output_path ? output_open_or_die(options.output_path, OUTPUT_BINARY) : NULL;
    struct profile *profile = options.has_window ? watch_window(source) : read_source(source);
    char *made_name = out ? NULL : output_unused_name("heaptally", profile);
    if (made_name)
        out = output_open_or_die(made_name, OUTPUT_BINARY);
    output_profile_or_die(out, profile);
    if (out != stdout)
        output_close_or_die(out);
    warn_of_other_processes(profile, source); // only now: it is no part of the file
    say_warnings(profile);
    if (made_name)
        say("wrote %s", made_name);
    free(made_name);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    OUTPUT_FLAG(&options.output_path),
    ALL_FLAG(&options.all),
    PEAK_FLAG(&options.peak),
    {"seconds", &FLAG_DURATION, &options.window_ns, "TIME",
     .help = "wait this long, and keep only what was allocated meanwhile",
     .given = &options.has_window},
    {"rate", &FLAG_SIZE, &options.rate, "BYTES", .help = "sample at this rate during --seconds",
     .given = &options.has_rate},
    {"holders", &FLAG_SWITCH, &options.holders,
     .help = "label each live sample as lost or held, and by what, as in 'heaptally holders'"},
    SCAN_FLAGS(&options.scanning),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally dump 1234 -o now.pb.gz", "The heap of a running, stopped or deadlocked process."},
    {"heaptally dump 1234 --seconds 30 --rate 1", "Every allocation of the next 30 seconds."},
    {"heaptally dump 1234 --holders -o now.pb.gz",
     "With labels for 'top --by holder' and 'leaks'."},
    {"heaptally dump /dev/shm/heaptally.server.1234.*.ledger", "The heap of a killed process."},
    {"heaptally dump core.1234 --peak", "The high-water mark of one that crashed."},
    {0},
};

const struct command DUMP_COMMAND = {
    .name = "dump",
    .summary = "write the profile of a process, a ledger file or a core dump",
    .operands = "PID|FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Reads a profiled process's memory. The process gets no signal, runs no code and is not "
        "paused. FILE is a ledger file (see HEAPTALLY_LEDGER) or a core dump. Without -o the "
        "profile goes to heaptally.PROGRAM.PID.N.pb.gz, with the first N that is free.\n\n"
        "With --seconds, the alloc types hold what was allocated in that time, and the inuse types "
        "what is still live of it. --rate is undone at the end, also after Ctrl-C; if this command "
        "is killed, the process goes back to its own rate within two seconds.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_dump,
};
