// heaptally merge: the sum of many profiles.
#include "tools/analysis/merge/merge.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/report_parts.h"
#include "tools/source/series.h"

static struct load_options loading;
static const char *output_path;

static int run_merge(int count, char **operands) {
    struct series series = {.options = &loading, .use = SERIES_TO_SUM};
    struct failure failure;
    check_or_die(series_open(&series, count, operands, &failure), &failure);
    FILE *out = output_open_or_die(output_path, OUTPUT_BINARY);
    struct merger *merger = merger_new();
    for (struct loaded_moment loaded;;) {
        check_or_die(series_next(&series, &loaded, &failure), &failure);
        if (!loaded.profile)
            break;
        if (!merger_add(merger, loaded.profile, &failure))
            die("%s: %s", loaded.name, failure.text);
        profile_free(loaded.profile);
    }
    struct profile *sum = merger_end(merger);
    series_warn(&series, sum);
    output_profile_or_die(out, sum);
    output_close_or_die(out);
    say_warnings(sum);
    profile_free(sum);
    series_end(&series);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    OUTPUT_FLAG(&output_path),        ALL_FLAG(&loading.all),        PEAK_FLAG(&loading.peak),
    DEBUG_DIR_FLAG(&loading.symbols), FILTER_FLAGS(&loading.filter), {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally merge worker.*.pb.gz -o all.pb.gz", "Sum the workers of one service."},
    {"heaptally merge --taghide 'bytes|request' fleet/ -o all.pb.gz",
     "Leave out labels with many values, for a smaller sum."},
    {0},
};

const struct command MERGE_COMMAND = {
    .name = "merge",
    .summary = "sum the profiles of many workers or machines",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Adds up samples with the same stack and labels, reading one file at a time. The sum keeps "
        "its error bounds. It drops what is true of only one process: the objects' ages, the pid, "
        "the uptime and the memory figures.\n\n"
        "A directory stands for all of its dumps or, with --all, for the latest of each process.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_merge,
};
