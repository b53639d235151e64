// heaptally convert: a profile in another tool's format.
#include "tools/cli/shared_flags.h"
#include "tools/convert/callgrind.h"
#include "tools/convert/folded.h"
#include "tools/input/load.h"
#include "tools/output/file.h"
#include "tools/output/message.h"
#include "tools/reports/caveats.h"
#include "tools/reports/report_parts.h"

enum format { FORMAT_FOLDED, FORMAT_CALLGRIND, FORMAT_PPROF, FORMAT_UNSET };
static const char *const FORMAT_NAMES[] = {"folded", "callgrind", "pprof", NULL};

static int format = FORMAT_UNSET;
static struct load_options loading;
static struct naming naming;
static const char *type, *output_path;

static bool has_negative_value(const struct profile *profile, size_t column) {
    for (size_t sample = 0; sample < profile->samples.count; sample++)
        if (profile_values(profile, sample)[column].amount < 0)
            return true;
    return false;
}

static void write_text(FILE *out, const struct measure *measure, const char *name) {
    const struct profile *profile = measure->profile;
    for (size_t i = 0; format == FORMAT_CALLGRIND && i < profile->types.count; i++)
        if (has_negative_value(profile, i))
            die("%s: has negative values, which the callgrind format cannot hold", name);
    naming.lines = loading.symbols.wants_lines && format == FORMAT_FOLDED;
    struct namer *namer = or_die(namer_new(profile, &naming));
    if (format == FORMAT_CALLGRIND)
        print_callgrind_or_die(out, measure, namer);
    else
        print_folded_or_die(out, measure, namer);
    if (has_negative_value(profile, measure->type))
        say("%s has negative values, which flame graph tools may pass over", name);
    namer_free(namer);
}

static int run_convert(__attribute__((unused)) int count, char **operands) {
    if (format == FORMAT_UNSET)
        die("convert: choose a format with --to folded, --to callgrind or --to pprof");
    FILE *out =
        output_open_or_die(output_path, format == FORMAT_PPROF ? OUTPUT_BINARY : OUTPUT_TEXT);
    struct profile *profile = load_profile_or_die(operands[0], &loading);
    struct measure measure = choose_measure_or_die(profile, input_name(operands[0]), type);
    if (format == FORMAT_PPROF) {
        if (type)
            profile->default_type = profile->types.items[measure.type].name;
        output_profile_or_die(out, profile);
    } else {
        write_text(out, &measure, input_name(operands[0]));
    }
    output_close_or_die(out);
    say_warnings(profile);
    mention_idle_folds(&naming, (const struct profile *[]){profile}, 1);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"to", &FLAG_CHOICE, &format, "FORMAT", "folded, callgrind or pprof", .choices = FORMAT_NAMES},
    OUTPUT_FLAG(&output_path),
    TYPE_FLAG(&type),
    {"lines", &FLAG_SWITCH, &loading.symbols.wants_lines,
     .help = "add source lines where debug information is at hand"},
    ALL_FLAG(&loading.all),
    PEAK_FLAG(&loading.peak),
    DEBUG_DIR_FLAG(&loading.symbols),
    NAMING_FLAGS(&naming),
    FILTER_FLAGS(&loading.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally convert dump.pb.gz --to folded -o stacks.txt", "For flamegraph.pl or speedscope."},
    {"heaptally convert dump.pb.gz --to callgrind --lines -o callgrind.out", "For KCachegrind."},
    {"heaptally convert jeprof.1234.0.f.heap --to pprof -o heap.pb.gz",
     "Keep a jemalloc profile with its names, so that it outlives the binary."},
    {0},
};

const struct command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "write a profile as folded stacks, for callgrind's tools, or as pprof",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Folded stacks hold the one sample type that --type picks. The other formats hold all, "
        "and show that one first. In folded and callgrind files a stack ends at the user's own "
        "function, as in top; a pprof file keeps whole stacks.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_convert,
};
