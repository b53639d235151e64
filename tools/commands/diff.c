// heaptally diff: what changed between two profiles, and the leak gate.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/render/gate.h"

static struct diff_question question;
static struct load_options loading; // with no filter: the account of RSS needs whole profiles
static struct report_form form;
static struct gate gate;
static const char *output_path;

static void print_report(const struct diff_report *report) {
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    if (form.json) {
        json_t *document = json_diff_report(report);
        json_add_gate(document, &gate, report);
        json_print(document, out);
    } else {
        print_diff_report(report, out);
    }
    output_close_or_die(out);
}

static int run_diff(int count, char **operands) {
    struct pair pair;
    struct diff_answer answer;
    struct failure failure;
    loading.symbols.wants_lines = question.naming.lines;
    check_or_die(pair_load(&pair, count, operands, &loading, &failure) &&
                     find_diff(&answer, &pair, &question, &failure),
                 &failure);
    struct diff_report report = diff_report_of(&answer, form.limit);
    check_or_die(gate_check(&gate, &report, &failure), &failure);
    if (answer.comparison.is_paired && pair.profiles[0]->time_ns > pair.profiles[1]->time_ns)
        say("%s is the later dump, so what grew is shown as shrinking", pair.names[0]);

    print_report(&report);
    symbolize_hint(pair.profiles[1]);
    enum exit_status status = gate_conclude(&gate, &report);
    diff_report_end(&report);
    diff_answer_end(&answer);
    pair_end(&pair);
    return status;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&question.type),
    ROWS_FLAG(&form.limit),
    {"traces", &FLAG_SWITCH, &question.naming.traces,
     .help = "make a row for each whole stack, and print it"},
    {"lines", &FLAG_SWITCH, &question.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&loading.symbols),
    GROUP_FLAG(&question.naming),
    {"fail-over", &FLAG_SIZE, &gate.total.amount, "SIZE",
     "exit with 1 if the total surely grew by more than this", .given = &gate.total.is_given},
    {"fail-row-over", &FLAG_SIZE, &gate.row.amount, "SIZE",
     "exit with 1 if any one row surely grew by more than this", .given = &gate.row.is_given},
    {"strict", &FLAG_SWITCH, &gate.is_strict,
     .help = "exit with 2 if a limit is too fine for the sampling, or a filter matches nothing"},
    ALL_FLAG(&loading.all),
    PEAK_FLAG(&loading.peak),
    NAMING_FLAGS(&question.naming),
    JSON_FLAG(&form.json),
    OUTPUT_FLAG(&output_path),
    FILTER_FLAGS(&question.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally diff before.pb.gz after.pb.gz", "What grew, and what shrank."},
    {"heaptally diff --by tenant dumps/", "Whose memory grew from the first dump to the last."},
    {"heaptally diff --fail-over 10M warm.pb.gz done.pb.gz", "A leak gate for CI."},
    {"heaptally diff --own --strict --fail-row-over 64K warm.pb.gz done.pb.gz",
     "A gate that no unrelated free, and no coarse rate, can blind."},
    {0},
};

const struct command DIFF_COMMAND = {
    .name = "diff",
    .summary = "show what changed between two profiles",
    .operands = "BEFORE AFTER",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Compares two profiles by function name, so they may come from two runs or two builds. "
        "Real changes come first, and those that sampling could explain are set apart. Two "
        "dumps of one process are paired: what lives through both adds no noise.\n\n"
        "One directory, in place of the two files, stands for the latest run in it, from its first "
        "dump to the last before it began to end.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_diff,
};
