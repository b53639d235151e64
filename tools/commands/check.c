// heaptally check: the leak check for a test suite.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/launch/relay.h"
#include "tools/scan/check/check_report.h"
#include "tools/scan/scan_argument.h"

static struct check_options checking;
static struct check_form reporting;
static text_list suppression_paths;
static const char *output_path;
static bool has_children_flag, has_no_children_flag;

static int run_check(__attribute__((unused)) int count, char **operands) {
    if (has_children_flag && has_no_children_flag)
        die("--children cannot go with --no-children");
    checking.children = has_children_flag      ? CHILDREN_ALL
                        : has_no_children_flag ? CHILDREN_NONE
                                               : CHILDREN_BUT_THE_SYSTEMS;
    checking.scanning.only_finds_losses = !reporting.json;
    reporting.naming.extensions = true; // a Python program's losses are those of its C code
    ARRAY_EACH (path, suppression_paths)
        suppressions_read_or_die(&checking.suppressions, *path);
    suppressions_read_lsan_options_or_die(&checking.suppressions);
    // It is opened first, so that a wrong path does not cost a whole run.
    FILE *out = output_path ? output_open_or_die(output_path, OUTPUT_TEXT) : stderr;
    struct check check;
    check_command_or_die(&check, operands, &checking);
    if (!check.run.has_started) // the child has said why
        exit(WIFEXITED(check.run.status) ? WEXITSTATUS(check.run.status) : EXIT_ERROR);
    if (out == stderr)
        setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    bool has_lost = check_report(&check, &checking.suppressions, &reporting, out);
    if (out != stderr)
        output_close_or_die(out);
    if (has_lost && out != stderr && out != stdout)
        say("memory was lost; see %s", output_path);
    else if (check.gaps.count && out != stderr && out != stdout)
        say("%s", check.gaps.items[0]);
    int status = check.run.status;
    bool is_complete = !check.gaps.count;
    check_end(&check);
    suppressions_end(&checking.suppressions);
    if (has_lost)
        return EXIT_GATE;
    if (status)
        relay_exit(status);
    return is_complete ? EXIT_OK : EXIT_ERROR;
}

static const struct flag FLAGS[] = {
    {"children", &FLAG_SWITCH, &has_children_flag,
     .help = "also fail for what the system's own programs lose, such as make and the compiler"},
    {"no-children", &FLAG_SWITCH, &has_no_children_flag,
     .help = "check only the command, and trace none of the processes that it starts"},
    {"suppressions", &FLAG_TEXTS, &suppression_paths, "FILE",
     .help =
         "ignore the leaks that this file of LeakSanitizer's or valgrind's lists; may be repeated"},
    {"gen-suppressions", &FLAG_SWITCH, &reporting.prints_suppressions,
     .help = "print a suppression for each loss"},
    {"rows", &FLAG_COUNT, &reporting.limit.rows, "ROWS",
     "show this many stacks of each process (default: all)", .letter = 'n',
     .given = &reporting.limit.is_given},
    DEBUG_DIR_FLAG(&checking.scanning.symbols),
    SCAN_MEMORY_FLAG(&checking.scanning),
    NAMING_FLAGS(&reporting.naming),
    JSON_FLAG(&reporting.json),
    {"output", &FLAG_FILE, &output_path, "FILE",
     "write the report to this file, and not to standard error", .letter = 'o'},
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally check -- ./unit-tests", "Fail if the tests lose memory."},
    {"heaptally check --suppressions lsan.supp -- make test",
     "Check every test, less the leaks that are known."},
    {"heaptally check --json -o leaks.json -- ./tool input.txt", "Keep the findings for a script."},
    {0},
};

const struct command CHECK_COMMAND = {
    .name = "check",
    .summary = "run a program, and fail if it loses memory",
    .operands = "-- COMMAND [ARGUMENT...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Runs COMMAND with every allocation recorded, scans the memory of each of its processes "
        "when that ends, and lists what no chain of pointers leads to, with stacks and source "
        "lines. Direct losses come first; indirect ones hang from those. The program needs no "
        "rebuild.\n\n"
        "It exits with 1 if anything was lost, and otherwise as the command did. If the command "
        "succeeded but nothing could be checked, it exits with 2.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .takes_command = true,
    .run = run_check,
};
