// heaptally leaks: which memory will never come back.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/render/leaks_report.h"

static const char *const TYPES[] = {"inuse_space", "mapped_space", "mapped_resident", NULL};
enum { LIVE_HEAP }; // the first of them

static struct leaks_question question;
static struct load_options loading; // with no filter: the account of RSS needs whole profiles
static struct report_form form;
static const char *output_path;
static int type_number;

static int run_leaks(int count, char **operands) {
    question.type = type_number == LIVE_HEAP ? NULL : TYPES[type_number];
    loading.symbols.wants_lines = question.naming.lines;
    struct series series = {.options = &loading, .use = SERIES_TO_JUDGE};
    struct leaks_answer answer;
    struct failure failure;
    check_or_die(series_open(&series, count, operands, &failure) &&
                     find_leaks(&answer, &series, &question, &failure),
                 &failure);
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    print_leaks(&answer, form, out);
    output_close_or_die(out);
    leaks_answer_end(&answer);
    series_end(&series);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"type", &FLAG_CHOICE, &type_number, "TYPE",
     "what to judge: inuse_space (the default), mapped_space or mapped_resident", .letter = 't',
     .choices = TYPES},
    ROWS_FLAG(&form.limit),
    {"traces", &FLAG_SWITCH, &question.naming.traces,
     .help = "make a row for each whole stack, and print it"},
    {"lines", &FLAG_SWITCH, &question.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&loading.symbols),
    GROUP_FLAG(&question.naming),
    ALL_FLAG(&loading.all),
    NAMING_FLAGS(&question.naming),
    JSON_FLAG(&form.json),
    OUTPUT_FLAG(&output_path),
    FILTER_FLAGS(&question.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally leaks dumps/", "Verdicts from a series of dumps."},
    {"heaptally leaks 1234", "Verdicts from the ages of what a running process holds."},
    {"heaptally leaks --by tenant dumps/ 1234", "Whose memory leaks, up to this moment."},
    {0},
};

const struct command LEAKS_COMMAND = {
    .name = "leaks",
    .summary = "tell leaks from caches, pools and tables",
    .operands = "FILE|PID...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Gives each function a verdict (leak, steady or unclear), its growth per hour and the "
        "reason. One dump is judged by the birth times of what is live: a leak holds objects from "
        "the whole life of the process. A series also shows a buffer that grows by realloc, and "
        "clears a cache that has stopped growing.\n\n"
        "FILE is a profile, a ledger file, a core dump, - for standard input, or a directory, for "
        "all its dumps. PID is a running process. They may come in any order, and each process is "
        "judged by itself, as it was before it began to end.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_leaks,
};
