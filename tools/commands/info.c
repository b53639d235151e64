// heaptally info: what a profile is of, and where the process's resident memory is.
#include <string.h>

#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/commands/loading.h"
#include "tools/render/account_report.h"

static struct {
    const char *type, *output_path;
    struct filter filter;
    bool json, peak, all;
} options;

static struct profile *load_account(const char *argument, struct account_answer *answer) {
    struct failure failure;
    struct profile *profile = load_profile_or_die(
        argument, &(struct load_options){.peak = options.peak, .all = options.all});
    check_or_die(find_account(answer, profile, input_name(argument), options.type, &options.filter,
                              &failure),
                 &failure);
    return profile;
}

static int run_info(int count, char **operands) {
    bool compares = count == 2;
    if (compares && strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
        die("standard input: it can be only one of the two profiles");
    struct account_answer before = {0}, after;
    struct profile *first = compares ? load_account(operands[0], &before) : NULL;
    struct profile *last = load_account(operands[count - 1], &after);

    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    print_account(compares ? &before : NULL, &after, options.json, out);
    output_close_or_die(out);
    selection_end(&before.selection);
    selection_end(&after.selection);
    profile_free(first);
    profile_free(last);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&options.type),
    ALL_FLAG(&options.all),
    PEAK_FLAG(&options.peak),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally info dump.pb.gz", "Why RSS is larger than the profile."},
    {"heaptally info 1234", "The same for a running process."},
    {"heaptally info before.pb.gz after.pb.gz", "Which part of RSS grew."},
    {0},
};

const struct command INFO_COMMAND = {
    .name = "info",
    .summary = "describe a profile, and account for resident memory",
    .operands = "[BEFORE] FILE|PID",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Shows the process, the rate, the sample counts and any warnings. Then it divides the "
        "resident memory at the time of the dump between live objects, the allocator's overheads, "
        "heaptally, stacks, mapped files and other memory. Filters narrow the profile's totals, "
        "but not that account. Given two profiles, it shows how each figure changed.\n\n"
        "FILE is a profile, a ledger file, a core dump, - for standard input, or a directory, for "
        "its latest dump. PID is a running process.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_info,
};
