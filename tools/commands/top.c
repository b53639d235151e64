// heaptally top: what holds the memory.
#include "dump/base/units.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/loading.h"
#include "tools/commands/top_watch.h"
#include "tools/proc/pid.h"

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

static int run_top(__attribute__((unused)) int count, char **operands) {
    loading.symbols.wants_lines = options.naming.lines;
    if (watches)
        return watch(operands[0]);
    if (has_interval)
        die("--interval needs --watch");
    struct profile *profile = load_profile_or_die(operands[0], &loading);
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
