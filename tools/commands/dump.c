// heaptally dump: a profile from a process that takes no part, or from what one left behind.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/report_parts.h"
#include "tools/scan/scan_argument.h"
#include "tools/source/load.h"
#include "tools/source/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *output_path;
    struct window_options window;
    struct scan_flags scanning;
    bool all, holders, peak;
} options;

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static void check_options(const char *source) {
    struct failure failure;
    check_or_die(window_check(&options.window, &failure), &failure);
    if (options.window.is_given && options.peak)
        die("--peak does not go with --seconds: a window has no peak of its own");
    if (options.holders && (options.peak || options.window.is_given))
        die("--holders scans the heap as it is now, so it does not go with --%s",
            options.peak ? "peak" : "seconds");
    if (!options.holders && scan_flags_are_given(&options.scanning))
        die("--pause, --read-swap and --scan-memory go with --holders");
    if (options.output_path && is_same_file(source, options.output_path))
        die("%s: will not write the profile over its source", source);
    if (!options.output_path && access(".", W_OK) != 0)
        die("cannot write in the current directory (%s); use -o FILE", strerror(errno));
}

static struct profile *read_source(const char *source, struct failure *failure) {
    options.scanning.all = options.all;
    if (options.window.is_given)
        return window_watch(source, &options.window, options.all, failure);
    if (options.holders)
        return scan_argument(source, &options.scanning, failure);
    return load_unprepared(source, &(struct load_options){.peak = options.peak, .all = options.all},
                           failure);
}

static int run_dump(__attribute__((unused)) int count, char **operands) {
    const char *source = operands[0];
    check_options(source);
    FILE *out = options.output_path ? output_open_or_die(options.output_path, OUTPUT_BINARY) : NULL;
    struct failure failure;
    struct profile *profile = result_or_die(read_source(source, &failure), &failure);
    char *made_name = out ? NULL : output_unused_name("heaptally", profile);
    if (made_name)
        out = output_open_or_die(made_name, OUTPUT_BINARY);
    output_profile_or_die(out, profile);
    if (out != stdout)
        output_close_or_die(out);
    warn_of_other_processes(profile, source, 0); // only now: it is no part of the file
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
    WINDOW_FLAGS(&options.window),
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
