// heaptally convert: a profile in another tool's format.
#include "tools/analysis/stats/comparison.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/commands/loading.h"
#include "tools/render/convert/callgrind.h"
#include "tools/render/convert/dot.h"
#include "tools/render/convert/folded.h"
#include "tools/render/report_parts.h"

enum format {
    FORMAT_FOLDED,
    FORMAT_CALLGRIND,
    FORMAT_PPROF,
    FORMAT_DOT,
    FORMAT_SVG,
    FORMAT_PDF,
    FORMAT_UNSET
};

static const char *const FORMAT_NAMES[] = {"folded", "callgrind", "pprof", "dot",
                                           "svg",    "pdf",       NULL};

static int format = FORMAT_UNSET;
static struct load_options loading;
static struct naming naming;
static const char *type, *output_path, *base_path;
static uint64_t most_nodes = 40; // about as many as fit on a page, and can still be read
static bool has_most_nodes;

static struct measure choose_measure_or_die(const struct profile *profile, const char *name) {
    struct measure measure;
    struct failure failure;
    if (!choose_measure(profile, type, &measure, &failure))
        die("%s: %s", name, failure.text);
    return measure;
}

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
    struct namer *namer = namer_new(profile, &naming);
    if (format == FORMAT_CALLGRIND)
        print_callgrind(out, measure, namer);
    else
        print_folded(out, measure, namer);
    if (has_negative_value(profile, measure->type))
        say("%s has negative values, which flame graph tools may pass over", name);
    namer_free(namer);
}

static void write_graph(FILE *out, const struct profile *profile, const char *name) {
    struct profile *base = base_path ? load_profile_or_die(base_path, &loading) : NULL;
    struct measure measures[2] = {[1] = choose_measure_or_die(profile, name)};
    struct failure failure;
    bool is_base_at_fault;
    if (base && !choose_measures(base, profile, type, measures, &is_base_at_fault, &failure))
        die("%s: cannot be compared with %s: %s", is_base_at_fault ? input_name(base_path) : name,
            is_base_at_fault ? name : input_name(base_path), failure.text);
    const struct measure *before = base ? &measures[0] : NULL;
    naming.lines = loading.symbols.wants_lines;
    struct call_graph graph = call_graph_of(&measures[1], before, &naming, most_nodes);
    if (format == FORMAT_DOT)
        print_dot(out, &graph, &measures[1], before);
    else
        check_or_die(draw_dot(out, FORMAT_NAMES[format], &graph, &measures[1], before, &failure),
                     &failure);
    call_graph_end(&graph);
    profile_free(base);
}

static int run_convert(__attribute__((unused)) int count, char **operands) {
    if (format == FORMAT_UNSET)
        die("convert: choose a format with --to folded, callgrind, pprof, dot, svg or pdf");
    bool is_graph = format == FORMAT_DOT || format == FORMAT_SVG || format == FORMAT_PDF;
    if (!is_graph && (base_path || has_most_nodes))
        die("--base and --nodes go with --to dot, svg or pdf");
    FILE *out = output_open_or_die(
        output_path, format == FORMAT_PPROF || format == FORMAT_PDF ? OUTPUT_BINARY : OUTPUT_TEXT);
    struct profile *profile = load_profile_or_die(operands[0], &loading);
    struct measure measure = choose_measure_or_die(profile, input_name(operands[0]));
    if (format == FORMAT_PPROF) {
        if (type)
            profile->default_type = profile->types.items[measure.type].name;
        output_profile_or_die(out, profile);
    } else if (is_graph) {
        write_graph(out, profile, input_name(operands[0]));
    } else {
        write_text(out, &measure, input_name(operands[0]));
    }
    output_close_or_die(out);
    say_warnings(profile);
    symbolize_hint(profile);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"to", &FLAG_CHOICE, &format, "FORMAT",
     "folded, callgrind or pprof; or for the call graph dot, svg or pdf", .choices = FORMAT_NAMES},
    OUTPUT_FLAG(&output_path),
    TYPE_FLAG(&type),
    {"base", &FLAG_FILE, &base_path, "FILE", .help = "draw what has changed since this profile"},
    {"nodes", &FLAG_COUNT, &most_nodes, "COUNT",
     .help = "draw at most this many functions, or 0 for all (default: 40)",
     .given = &has_most_nodes},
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
    {"heaptally convert cpu.pb.gz --to svg -o graph.svg", "The call graph."},
    {"heaptally convert after.pb.gz --base before.pb.gz --to pdf -o growth.pdf", "That of a diff."},
    {"heaptally convert jeprof.1234.0.f.heap --to pprof -o heap.pb.gz",
     "Keep a jemalloc profile with its names, so that it outlives the binary."},
    {0},
};

const struct command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "write a profile as a call graph, folded stacks, callgrind or pprof",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Folded stacks and the call graph hold the one sample type that --type picks. The other "
        "formats hold all, "
        "and show that one first. In folded and callgrind files a stack ends at the user's own "
        "function, as in top; a pprof file keeps whole stacks.\n\nIn the call graph a box is sized "
        "by its function's own cost, and an arrow by what passes along it. Small ones are left "
        "out. svg and pdf need Graphviz's dot.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_convert,
};
