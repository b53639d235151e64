// heaptally lifetimes: which allocations belong on the stack or in a pool.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/loading.h"
#include "tools/render/lifetimes_report.h"
#include "tools/source/window.h"

static struct lifetimes_question options;
static struct report_form form;
static struct load_options loading; // with no filter: the report needs the unfiltered total first
static struct window_options window;
static const char *output_path;

static int run_lifetimes(__attribute__((unused)) int count, char **operands) {
    const char *name = input_name(operands[0]);
    loading.symbols.wants_lines = options.naming.lines;
    struct failure failure;
    check_or_die(window_check(&window, &failure), &failure);
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    struct profile *profile =
        window.is_given
            ? result_or_die(window_watch(operands[0], &window, loading.all, &failure), &failure)
            : load_profile_or_die(operands[0], &loading);
    if (window.is_given)
        check_or_die(prepare_profile(profile, name, &loading, &failure), &failure);
    struct lifetimes_answer answer;
    check_or_die(find_lifetimes(&answer, profile, name, &options, &failure), &failure);
    print_lifetimes(&answer, form, out);
    lifetimes_answer_end(&answer);
    output_close_or_die(out);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    ROWS_FLAG(&form.limit),
    {"temporary", &FLAG_SWITCH, &options.by_temporary,
     .help = "sort by the number of temporary allocations"},
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&loading.symbols),
    ALL_FLAG(&loading.all),
    WINDOW_FLAGS(&window),
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&form.json),
    OUTPUT_FLAG(&output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally lifetimes dump.pb.gz", "What allocates most often, and how long its objects live."},
    {"heaptally lifetimes --temporary --lines 1234",
     "The lines whose objects could be on the stack."},
    {"heaptally lifetimes 1234 --seconds 10 --rate 4K", "A closer look at the next ten seconds."},
    {0},
};

const struct command LIFETIMES_COMMAND = {
    .name = "lifetimes",
    .summary = "show how long each function's objects live, and their sizes",
    .operands = "FILE|PID",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Lists the functions that allocate most often. An object is temporary if its thread freed "
        "it before allocating anything else: such objects belong on the stack, or in a buffer that "
        "is reused. Many short lives of one size suit a pool. The median life is the time within "
        "which half of the objects were freed.\n\n"
        "FILE is a profile, a ledger file, a core dump, - for standard input, or a directory, for "
        "its latest dump. PID is a running process. The figures cover its whole run, or with "
        "--seconds what it allocates and frees in that time.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_lifetimes,
};
