// heaptally diff: what changed between two profiles, and the leak gate.
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/ending.h"
#include "tools/base/message.h"
#include "tools/proc/pid.h"
#include "tools/render/file.h"
#include "tools/render/gate.h"
#include "tools/render/report_parts.h"
#include "tools/source/ending_dumps.h"
#include "tools/source/load.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_history.h"

#include <string.h>

static struct {
    const char *type, *output_path;
    struct row_limit limit;
    struct naming naming;
    struct load_options loading; // with no filter: the account of RSS needs whole profiles
    struct filter filter;
    struct gate gate;
    bool json;
} options;

// A directory outlives restarts, and a leak would seem to have shrunk across one. So the latest
// dump is compared with the first of its own run, where there is one.
static const char *choose_baseline(const char *folder, const path_list *paths) {
    size_t last = paths->count - 1, first = 0;
    struct profile *latest = load_unprepared_or_die(paths->items[last], false);
    bool has_run = profile_fact(latest, FACT_RUN);
    for (; has_run && first < last; first++) {
        struct profile *earlier = load_unprepared_or_die(paths->items[first], false);
        bool is_same_run = can_pair(earlier, latest);
        profile_free(earlier);
        if (is_same_run)
            break;
    }
    profile_free(latest);
    if (first == last)
        say("%s: no earlier dump pairs with the latest, so it is compared with the first of all",
            folder);
    else if (first > 0)
        say("%s: only the latest run's dumps are compared; name two files to compare others",
            folder);
    return paths->items[first < last ? first : 0];
}

static void choose_inputs(int count, char **operands, path_list *paths, const char *inputs[2],
                          struct caveats *caveats) {
    if (count == 2) {
        inputs[0] = operands[0];
        inputs[1] = operands[1];
        if (strcmp(inputs[0], "-") == 0 && strcmp(inputs[1], "-") == 0)
            die("standard input: it can be only one of the two profiles");
        return;
    }
    *paths = expand_arguments_or_die(count, operands);
    if (paths->count < 2) {
        // A mistyped directory is reported as missing.
        if (strcmp(operands[0], "-") != 0 && strcmp(operands[0], EVERY_PROCESS) != 0)
            profile_free(load_unprepared_or_die(operands[0], false));
        die("%s: diff needs two profiles, or a directory that holds two or more",
            input_name(operands[0]));
    }
    char *note = drop_ending_of_latest_run(paths, 2);
    if (note)
        caveats_note(caveats, note);
    free(note);
    inputs[0] = choose_baseline(operands[0], paths);
    inputs[1] = paths->items[paths->count - 1];
}

static void choose_measures_or_die(struct profile *const profiles[2], struct diff_report *report) {
    struct failure failure;
    bool is_before_at_fault;
    if (!choose_measures(profiles[0], profiles[1], options.type, report->measures,
                         &is_before_at_fault, &failure))
        die("%s: cannot be compared with %s: %s", report->names[!is_before_at_fault],
            report->names[is_before_at_fault], failure.text);
}

static void note_what_is_unseen(struct profile *const profiles[2], struct caveats *caveats) {
    struct residence before = residence_of(profiles[0]), after = residence_of(profiles[1]);
    caveats_set_coverage(caveats, coverage_between(&before, &after));
    if (is_ending(profiles[0]) && is_ending(profiles[1]))
        caveats_note(caveats, "Both dumps were taken at exit, so they lack whatever the program "
                              "freed as it ended.");
    else if (is_ending(profiles[1]))
        caveats_warn(caveats, ENDING_WARNING);
}

// What is new matches only in the second profile, and what has gone only in the first.
static void filter_both(struct profile *const profiles[2]) {
    filter_set idle = filter_quietly_or_die(profiles[0], &options.filter);
    idle &= filter_quietly_or_die(profiles[1], &options.filter);
    mention_idle_filters(idle, "either profile");
    options.gate.has_idle_filter = idle;
}

static void print_report(const struct diff_report *report) {
    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    if (options.json) {
        json_t *document = json_diff_report(report);
        json_add_gate(document, &options.gate, report);
        json_print_or_die(document, out);
    } else {
        print_diff_report(report, out);
    }
    output_close_or_die(out);
}

static void load_inputs(int count, char **operands, path_list *paths, struct profile *profiles[2],
                        struct diff_report *report) {
    const char **names = report->names;
    if (count == 1 && options.loading.all &&
        load_service_change_or_die(operands[0], &options.loading, profiles)) {
        names[0] = names[1] = operands[0];
        return;
    }
    const char *inputs[2];
    choose_inputs(count, operands, paths, inputs, &report->caveats);
    for (int i = 0; i < 2; i++) {
        profiles[i] = load_profile_or_die(inputs[i], &options.loading);
        names[i] = input_name(inputs[i]);
    }
    if (count == 1)
        warn_of_concurrent_processes(profiles[1], operands[0]);
}

static int run_diff(int count, char **operands) {
    path_list paths = {0};
    struct diff_report report = {.naming = &options.naming, .limit = options.limit};
    struct profile *profiles[2];
    options.loading.symbols.wants_lines = options.naming.lines;
    load_inputs(count, operands, &paths, profiles, &report);
    choose_measures_or_die(profiles, &report);
    if (is_live_heap(&report.measures[1]))
        note_what_is_unseen(profiles, &report.caveats);
    filter_both(profiles);
    diff_report_compare_or_die(&report);
    gate_check_or_die(&options.gate, &report);
    if (report.comparison.is_paired && profiles[0]->time_ns > profiles[1]->time_ns)
        say("%s is the later dump, so what grew is shown as shrinking", report.names[0]);
    print_report(&report);
    mention_idle_folds(&options.naming, (const struct profile *const *)profiles, 2);
    symbolize_hint(profiles[1]);
    enum exit_status status = gate_conclude(&options.gate, &report);
    diff_report_end(&report);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    path_list_end(&paths);
    return status;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&options.type),
    ROWS_FLAG(&options.limit),
    {"traces", &FLAG_SWITCH, &options.naming.traces,
     .help = "make a row for each whole stack, and print it"},
    {"lines", &FLAG_SWITCH, &options.naming.lines, .help = "make a row for each source line"},
    DEBUG_DIR_FLAG(&options.loading.symbols),
    GROUP_FLAG(&options.naming),
    {"fail-over", &FLAG_SIZE, &options.gate.total.amount, "SIZE",
     "exit with 1 if the total surely grew by more than this",
     .given = &options.gate.total.is_given},
    {"fail-row-over", &FLAG_SIZE, &options.gate.row.amount, "SIZE",
     "exit with 1 if any one row surely grew by more than this",
     .given = &options.gate.row.is_given},
    {"strict", &FLAG_SWITCH, &options.gate.is_strict,
     .help = "exit with 2 if a limit is too fine for the sampling, or a filter matches nothing"},
    ALL_FLAG(&options.loading.all),
    PEAK_FLAG(&options.loading.peak),
    NAMING_FLAGS(&options.naming),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.filter),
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
