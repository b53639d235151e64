// heaptally holders: what is lost, and what holds the rest.
#include "tools/analysis/names/demangle.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/loading.h"
#include "tools/render/holders_report.h"
#include "tools/scan/scan_argument.h"

static struct {
    struct naming naming;
    struct filter filter;
} options;
static struct report_form form;
static struct scan_flags scanning;
static const char *output_path;

static struct profile *load_or_scan(const char *argument) {
    struct symbolize_options symbols = scanning.options.symbols;
    symbols.wants_lines = options.naming.lines;
    if (can_be_scanned(argument)) {
        struct failure failure;
        struct profile *profile =
            result_or_die(scan_argument(argument, &scanning, &failure), &failure);
        symbolize(profile, &symbols);
        demangle_functions(profile);
        warn_of_other_processes(profile, argument, 0);
        return profile;
    }
    struct profile *profile = load_profile_or_die(
        argument, &(struct load_options){.symbols = symbols, .all = scanning.all});
    if (!has_holder_labels(profile))
        die("%s: it has no holders, and no heap to find them in; give a running process, an "
            "uncompressed core dump, or a profile from `heaptally dump --holders`",
            input_name(argument));
    if (scan_flags_are_given(&scanning))
        die("%s: a profile is not scanned, so the options for a scan do not apply",
            input_name(argument));
    return profile;
}

static int run_holders(__attribute__((unused)) int count, char **operands) {
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    struct profile *profile = load_or_scan(operands[0]);
    struct holders_answer answer;
    struct failure failure;
    check_or_die(find_holders(&answer, profile, input_name(operands[0]), &options.naming,
                              &options.filter, &failure),
                 &failure);
    print_holders(&answer, form, out);
    holders_answer_end(&answer);
    output_close_or_die(out);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    ALL_FLAG(&scanning.all),
    SCAN_FLAGS(&scanning),
    ROWS_FLAG(&form.limit),
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&scanning.options.symbols),
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&form.json),
    OUTPUT_FLAG(&output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally holders 1234", "What a running service has lost, and what holds the rest."},
    {"heaptally holders 1234 --pause", "The same with the process stopped, to make sure."},
    {"heaptally holders core.1234 --tagfocus held=lost", "Only what is lost, in a core dump."},
    {0},
};

const struct command HOLDERS_COMMAND = {
    .name = "holders",
    .summary = "show what is lost, and what holds the rest",
    .operands = "PID|FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Follows every pointer in a process, and says for each row whether its memory is lost or "
        "held. Lost memory has no chain of pointers from any global, stack, thread-local or "
        "mapping, so it needs a free, or a cycle broken. Held memory has one, and its holder is "
        "what needs pruning. A holder is called likely if other roots reach the memory too. "
        "Doubtful memory is reached only by words that may not be pointers.\n\n"
        "The process is read through /proc. It gets no signal and, without --pause, is not "
        "stopped. FILE is a core dump, or a profile from 'heaptally dump --holders'.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_holders,
};
