// heaptally top: what holds the memory.
#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/loading.h"
#include "tools/proc/pid.h"
#include "tools/render/top_report.h"
#include "tools/scan/scan_argument.h"
#include "tools/source/load.h"
#include "tools/source/processes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include <termios.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"
#define LINES_BESIDE_ROWS 9 // the heading, the titles, the count of rows left out, and the cursor
#define WIDE_COLUMNS 132    // on a narrower screen a row's callers often take a second line

static struct termios usual_keys;
static int keyboard = -1;

static void restore_keys(void) {
    tcsetattr(keyboard, TCSANOW, &usual_keys);
}

// Makes keys arrive at once and unseen. A background job must leave the terminal alone.
static void take_keys(void) {
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &usual_keys) != 0)
        return;
    struct termios direct = usual_keys;
    direct.c_lflag &= ~(ICANON | ECHO);
    direct.c_cc[VMIN] = 1;
    keyboard = STDIN_FILENO;
    atexit(restore_keys);
    tcsetattr(keyboard, TCSANOW, &direct);
}

// Any other key refreshes at once.
static bool user_ends_within(uint64_t ns) {
    char key;
    enum wakening wakening = interrupt_wait(ns, keyboard);
    return wakening == WOKEN_BY_INTERRUPT ||
           (wakening == WOKEN_BY_INPUT && (read(keyboard, &key, 1) != 1 || key == 'q'));
}

static void fit_to_screen(struct row_limit *limit) {
    struct winsize size;
    if (limit->is_given || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0)
        return;
    int rows = (size.ws_row - LINES_BESIDE_ROWS) / (size.ws_col < WIDE_COLUMNS ? 2 : 1);
    *limit = (struct row_limit){.rows = rows > 1 ? rows : 1, .is_given = true};
}

static void draw(struct profile *profile, const char *name, const struct top_question *question,
                 struct report_form form, bool redraws) {
    struct top_answer answer;
    struct failure failure;
    demangle_functions(profile);
    check_or_die(find_top(&answer, profile, name, question, &failure), &failure);
    if (redraws) {
        fit_to_screen(&form.limit);
        fputs(CLEAR_SCREEN, stdout);
    }
    print_top(&answer, form, stdout);
    top_answer_end(&answer);
    if (!redraws && !form.json)
        putchar('\n');
}

// Returns when the process ends, or the user interrupts or presses q.
// With `loading->all`, a `pid` of 0 stands for every process.
static void top_watch_or_die(pid_t pid, const struct load_options *loading, uint64_t interval_ns,
                             const struct top_question *question, struct report_form form) {
    static char screen[64 * KIB]; // a frame that is written at once does not flicker
    struct failure failure;
    struct process *process = NULL;
    if (!loading->all && !(process = process_open(pid, &failure)))
        die("%s", failure.text);
    char *name = pid ? format_text("process %d", pid) : format_text("all processes");
    struct symbolizer *symbolizer = symbolizer_new(&loading->symbols);
    bool has_drawn = false;
    bool redraws = isatty(STDOUT_FILENO) && !form.json;
    setvbuf(stdout, screen, _IOFBF, sizeof screen);
    interrupt_catch_or_die();
    if (redraws)
        take_keys();
    do {
        struct profile *profile = process ? process_profile(process, loading->peak, &failure)
                                          : load_processes(pid, loading->peak, &failure);
        bool has_ended =
            !profile && (failure.cause == CAUSE_GONE || failure.cause == CAUSE_UNPROFILED);
        if (!profile && !(has_ended && (process || has_drawn)))
            die("%s", failure.text);
        if (!profile) {
            say("%s", failure.text);
            break;
        }
        warn_of_descendants(profile, pid);
        has_drawn = true;
        symbolizer_apply(symbolizer, profile);
        draw(profile, name, question, form, redraws);
        profile_free(profile);
    } while (fflush(stdout) == 0 && !user_ends_within(interval_ns));
    symbolizer_free(symbolizer);
    free(name);
    process_close(process);
}

static struct top_question options;
static struct report_form form;
static struct load_options loading; // with no filter: the report needs the unfiltered total first
static const char *output_path;
static bool watches, has_interval;
static uint64_t interval_ns = 2 * NS_PER_SECOND;

static int watch(const char *argument) {
    pid_t pid = 0;
    if (!parse_pid(argument, &pid) && !(loading.all && names_service(argument, &pid)))
        die("%s: --watch needs the id of a running process", argument);
    if (output_path)
        die("--watch does not go with -o; redirect its output instead");
    if (interval_ns == 0)
        die("--interval: expected more than 0");
    top_watch_or_die(pid, &loading, interval_ns, &options, form);
    return EXIT_OK;
}

// Only a scan finds the types of Python's objects, so asking for them makes one.
static bool needs_scan(const struct profile *profile, const char *argument) {
    const char *label = options.naming.group_label;
    return label && strcmp(label, LABEL_TYPE) == 0 && !loading.peak &&
           profile_find_string(profile, MAPPING_PYTHON) != PROFILE_NONE && can_be_scanned(argument);
}

static struct profile *load_or_scan(const char *argument) {
    struct profile *profile = load_profile_or_die(argument, &loading);
    if (!needs_scan(profile, argument))
        return profile;
    profile_free(profile);
    struct failure failure;
    struct scan_flags scanning = {.options.symbols = loading.symbols, .all = loading.all};
    profile = result_or_die(scan_argument(argument, &scanning, &failure), &failure);
    symbolize(profile, &loading.symbols);
    demangle_functions(profile);
    return profile;
}

static int run_top(__attribute__((unused)) int count, char **operands) {
    loading.symbols.wants_lines = options.naming.lines;
    if (watches)
        return watch(operands[0]);
    if (has_interval)
        die("--interval needs --watch");
    struct profile *profile = load_or_scan(operands[0]);
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    struct top_answer answer;
    struct failure failure;
    check_or_die(find_top(&answer, profile, input_name(operands[0]), &options, &failure), &failure);
    print_top(&answer, form, out);
    top_answer_end(&answer);
    output_close_or_die(out);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&options.type),
    ROWS_FLAG(&form.limit),
    {"cum", &FLAG_SWITCH, &options.by_cum,
     .help = "sort by cum, and list functions that only call others too"},
    {"traces", &FLAG_SWITCH, &options.traces,
     .help = "make a row for each whole stack, and print it"},
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&loading.symbols),
    GROUP_FLAG(&options.naming),
    {"older-than", &FLAG_DURATION, &options.least_age_ns, "TIME",
     .help = "count only objects that had lived this long at the dump"},
    {"younger-than", &FLAG_DURATION, &options.most_age_ns, "TIME",
     .help = "count only objects that had lived no longer than this",
     .given = &options.has_most_age},
    ALL_FLAG(&loading.all),
    PEAK_FLAG(&loading.peak),
    {"watch", &FLAG_SWITCH, &watches, .help = "refresh until the process ends or you press q"},
    {"interval", &FLAG_DURATION, &interval_ns, "TIME",
     .help = "the time between refreshes (default: 2s)", .given = &has_interval},
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&form.json),
    OUTPUT_FLAG(&output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally top dump.pb.gz", "What holds the live memory."},
    {"heaptally top --type alloc_objects dump.pb.gz", "What has allocated most often."},
    {"heaptally top --older-than 1h --traces dumps/", "Stacks of old objects in the latest dump."},
    {"heaptally top --by tenant --focus parse_ dump.pb.gz", "Whose memory the parser holds."},
    {"heaptally top --all --by pid 1234", "A server and its workers, each with a row."},
    {"heaptally top --watch 1234", "A running process, refreshed like top(1)."},
    {0},
};

const struct command TOP_COMMAND = {
    .name = "top",
    .summary = "show what holds the memory",
    .operands = "FILE|PID",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Lists the functions that hold the most memory, each with its heaviest chain of callers. "
        "A row is named for the first frame that is not an allocation wrapper or part of a "
        "standard library. flat is what a function allocated itself, and cum includes all that it "
        "called.\n\n"
        "FILE is a profile, a ledger file, a core dump, - for standard input, or a directory, for "
        "its latest dump. PID is a running process, which is read without a signal or a pause.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_top,
};
