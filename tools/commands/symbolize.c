// heaptally symbolize: names, source lines and inlined frames.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/commands/loading.h"
#include "tools/render/report_parts.h"

static struct load_options loading = {.symbols = {.wants_lines = true, .explains = true}};
static const char *output_path;

static int run_symbolize(__attribute__((unused)) int count, char **operands) {
    FILE *out = output_open_or_die(output_path, OUTPUT_BINARY);
    struct profile *profile = load_profile_or_die(operands[0], &loading);
    output_profile_or_die(out, profile);
    output_close_or_die(out);
    say_warnings(profile);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    OUTPUT_FLAG(&output_path),        ALL_FLAG(&loading.all),        PEAK_FLAG(&loading.peak),
    DEBUG_DIR_FLAG(&loading.symbols), FILTER_FLAGS(&loading.filter), {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally symbolize dump.pb.gz -o lines.pb.gz", "Add lines from this machine's binaries."},
    {"heaptally symbolize dump.pb.gz --debug-dir build/ -o named.pb.gz",
     "Name the dump of a stripped program from its build tree."},
    {0},
};

const struct command SYMBOLIZE_COMMAND = {
    .name = "symbolize",
    .summary = "add names, source lines and inlined frames to a profile",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Looks each address up in its binary, in a separate debug file found by build id or "
        "debuglink, or on the debuginfod servers of DEBUGINFOD_URLS, and writes a profile that "
        "needs none of them. A file with another build id is never used.\n\n"
        "It says what it found for each module. The output may replace FILE.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_symbolize,
};
