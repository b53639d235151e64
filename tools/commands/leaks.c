// heaptally leaks: which memory will never come back.
#include "tools/analysis/stats/ending.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/render/file.h"
#include "tools/render/json.h"
#include "tools/render/leaks_report.h"
#include "tools/source/ending_dumps.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_history.h"

static const char *const TYPES[] = {"inuse_space", "mapped_space", "mapped_resident", NULL};
enum { LIVE_HEAP }; // the first of them

static struct {
    const char *output_path;
    struct row_limit limit;
    struct naming naming;
    struct load_options loading; // with no filter: the account of RSS needs whole profiles
    struct filter filter;
    int type;
    bool json;
} options;

static void release(struct studied_dump *dump) {
    namer_free(dump->namer);
    profile_free(dump->profile);
    *dump = (struct studied_dump){0};
}

// What is gathered while the dumps are read, one at a time.
struct reading {
    struct leak_study *study;
    struct leaks_output output;
    ARRAY(struct residence) residences; // by the study's numbers
    filter_set idle_filters;            // that have matched nothing so far
};

// A directory may hold a peak beside its dumps, so one that is of no use is only left out.
static void study_dump(struct reading *reading, const char *name, struct profile *profile,
                       bool is_alone) {
    struct leaks_output *output = &reading->output;
    struct studied_dump dump = {name, profile, NULL};
    struct residence residence = residence_of(dump.profile);
    filter_set idle_filters = filter_quietly_or_die(dump.profile, &options.filter);
    dump.namer = namer_new(dump.profile, &options.naming);
    const char *objection = leak_study_add_named(reading->study, dump.profile, dump.namer);
    if (objection && is_alone)
        die("%s: it %s", dump.name, objection);
    if (objection) {
        say("%s: left out, because it %s", dump.name, objection);
        release(&dump);
        return;
    }
    reading->idle_filters &= idle_filters;
    caveats_add_warnings_for(&output->caveats, dump.profile, TYPES[options.type]);
    if (is_ending(dump.profile))
        caveats_warn(&output->caveats, ENDING_WARNING);
    *APPEND(reading->residences) = residence;
    *APPEND(output->dumps) = dump;
    for (size_t i = 0; i < output->dumps.count; i++)
        if (output->dumps.items[i].profile && !leak_study_is_latest(reading->study, i))
            release(&output->dumps.items[i]);
}

static double unexplained_bytes(const struct coverage *coverage) {
    return coverage->resident_bytes - coverage->explained_bytes;
}

// Of several processes, that of the one which has most that no row shows.
static struct coverage worst_coverage(const struct reading *reading) {
    struct coverage worst = {0};
    for (size_t last = 0; last < reading->residences.count; last++) {
        if (!leak_study_is_latest(reading->study, last))
            continue;
        struct coverage coverage = coverage_of_series(
            &reading->residences.items[leak_study_first_of(reading->study, last)],
            &reading->residences.items[last]);
        if (coverage.is_known &&
            (!worst.is_known || unexplained_bytes(&coverage) > unexplained_bytes(&worst)))
            worst = coverage;
    }
    return worst;
}

// Where the study has only one process, its dumps may tell of others that are missing from it.
static void warn_of_missing_processes(struct leaks_output *output) {
    ARRAY_EACH (dump, output->dumps) {
        if (!dump->profile || output->report->process_count > 1)
            continue;
        warn_of_other_processes(dump->profile, dump->name);
        caveats_add_warnings_of(&output->caveats, dump->profile);
    }
}

static void study_moment(void *reading, const char *name, struct profile *sum) {
    study_dump(reading, name, sum, false);
}

// With --all, a directory is studied as the moments of a service. Returns the other operands'
// files.
static path_list read_services(struct reading *reading, int count, char **operands) {
    int left = 0;
    for (int i = 0; i < count; i++)
        if (!options.loading.all ||
            !each_service_moment_or_die(operands[i], &options.loading, study_moment, reading))
            operands[left++] = operands[i];
    return expand_arguments_or_die(left, operands);
}

static void read_dumps(struct reading *reading, path_list *paths) {
    char *note = drop_ending_dumps(paths, 1);
    if (note)
        caveats_note(&reading->output.caveats, note);
    free(note);
    for (size_t i = 0; i < paths->count; i++) {
        progress_show("reading file %zu of %zu", i + 1, paths->count);
        study_dump(reading, input_name(paths->items[i]),
                   load_profile_or_die(paths->items[i], &options.loading),
                   paths->count == 1 && !reading->output.dumps.count);
    }
    progress_clear();
    if (!reading->output.dumps.count)
        die("none of the profiles is a dump of a live heap");
}

static void mention_idle_patterns(const struct reading *reading) {
    const struct leaks_output *output = &reading->output;
    size_t count = output->dumps.count;
    const struct profile **profiles = calloc(count, sizeof(struct profile *));
    for (size_t i = 0; i < count; i++)
        profiles[i] = output->dumps.items[i].profile;
    mention_idle_filters(reading->idle_filters,
                         count == 1 ? output->dumps.items[0].name : "any dump");
    mention_idle_folds(&options.naming, profiles, count);
    free(profiles);
}

static int run_leaks(int count, char **operands) {
    struct reading reading = {
        .study = leak_study_new(),
        .output = {.naming = &options.naming, .type = TYPES[options.type], .limit = options.limit},
        .idle_filters = ~0U,
    };
    struct leaks_output *output = &reading.output;
    options.loading.symbols.wants_lines = options.naming.lines;
    options.loading.is_one_of_many = true;
    if (options.type != LIVE_HEAP)
        leak_study_choose_type(reading.study, output->type);
    path_list paths = read_services(&reading, count, operands);
    read_dumps(&reading, &paths);
    output->report = (void *)leak_study_finish(reading.study);
    warn_of_missing_processes(output);
    if (options.type == LIVE_HEAP)
        caveats_set_coverage(&output->caveats, worst_coverage(&reading));
    if (output->report->rows.count)
        caveats_drop_nothing_sampled(&output->caveats);

    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    if (options.json)
        json_print_or_die(json_leaks(output), out);
    else
        print_leaks(output, out);
    output_close_or_die(out);
    mention_idle_patterns(&reading);
    ARRAY_EACH (dump, output->dumps)
        release(dump);
    free(output->dumps.items);
    free(reading.residences.items);
    caveats_end(&output->caveats);
    leak_study_free(reading.study);
    path_list_end(&paths);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"type", &FLAG_CHOICE, &options.type, "TYPE",
     "what to judge: inuse_space (the default), mapped_space or mapped_resident", .letter = 't',
     .choices = TYPES},
    ROWS_FLAG(&options.limit),
    {"traces", &FLAG_SWITCH, &options.naming.traces,
     .help = "make a row for each whole stack, and print it"},
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&options.loading.symbols),
    GROUP_FLAG(&options.naming),
    ALL_FLAG(&options.loading.all),
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.filter),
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
