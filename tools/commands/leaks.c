// heaptally leaks: which memory will never come back.
#include "tools/input/directory.h"
#include "tools/input/load.h"
#include "tools/output/file.h"
#include "tools/output/json.h"
#include "tools/output/message.h"
#include "tools/output/progress.h"
#include "tools/reports/leaks_report.h"

static struct {
    const char *output_path;
    struct row_limit limit;
    struct naming naming;
    struct load_options loading;
    bool json;
} options;

static void release(struct studied_dump *dump) {
    namer_free(dump->namer);
    profile_free(dump->profile);
    *dump = (struct studied_dump){0};
}

// A directory may hold a peak beside its dumps, so one that is of no use is only left out.
static void study_dump(struct leak_study *study, const char *path, bool is_alone,
                       struct leaks_output *output) {
    struct studied_dump dump = {input_name(path), load_profile_or_die(path, &options.loading),
                                NULL};
    dump.namer = or_die(namer_new(dump.profile, &options.naming));
    const char *objection = leak_study_add_named(study, dump.profile, dump.namer);
    if (objection && is_alone)
        die("%s: it %s", dump.name, objection);
    if (objection) {
        say("%s: left out, because it %s", dump.name, objection);
        release(&dump);
        return;
    }
    json_add_warnings(output->warnings, dump.profile);
    *(struct studied_dump *)or_die(ARRAY_EXTEND(output->dumps, 1)) = dump;
    for (size_t i = 0; i < output->dumps.count; i++)
        if (output->dumps.items[i].profile && !leak_study_is_latest(study, i))
            release(&output->dumps.items[i]);
}

static int run_leaks(int count, char **operands) {
    path_list paths = expand_arguments_or_die(count, operands);
    struct leak_study *study = or_die(leak_study_new());
    struct leaks_output output = {.warnings = or_die(json_array()),
                                  .group_label = options.naming.group_label,
                                  .limit = options.limit};
    options.loading.symbols.wants_lines = options.naming.lines;
    for (size_t i = 0; i < paths.count; i++) {
        progress_show("reading file %zu of %zu", i + 1, paths.count);
        study_dump(study, paths.items[i], paths.count == 1, &output);
    }
    progress_clear();
    if (!output.dumps.count)
        die("none of the %zu profiles is a dump of a live heap", paths.count);
    output.report = or_die((void *)leak_study_finish(study));

    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    if (options.json)
        json_print_or_die(json_leaks(&output), out);
    else
        print_leaks(&output, out);
    output_close_or_die(out);
    ARRAY_EACH (dump, output.dumps)
        release(dump);
    free(output.dumps.items);
    json_decref(output.warnings);
    leak_study_free(study);
    path_list_end(&paths);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    ROWS_FLAG(&options.limit),
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&options.loading.symbols),
    GROUP_FLAG(&options.naming),
    ALL_FLAG(&options.loading.all),
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.loading.filter),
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
        "judged by itself.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_leaks,
};
