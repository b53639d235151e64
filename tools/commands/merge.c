// heaptally merge: the sum of many profiles.
#include "tools/analysis/merge/merge.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/file.h"
#include "tools/render/report_parts.h"
#include "tools/source/directory.h"
#include "tools/source/load.h"

static struct load_options loading = {.is_one_of_many = true};
static const char *output_path;

static int run_merge(int count, char **operands) {
    path_list paths = loading.all ? copy_arguments_or_die(count, operands)
                                  : expand_arguments_or_die(count, operands);
    FILE *out = output_open_or_die(output_path, OUTPUT_BINARY);
    struct merger *merger = merger_new();
    for (size_t i = 0; i < paths.count; i++) {
        progress_show("merging file %zu of %zu", i + 1, paths.count);
        struct profile *profile = load_profile_or_die(paths.items[i], &loading);
        const char *cause = merger_add(merger, profile);
        if (cause)
            die("%s: %s", input_name(paths.items[i]), cause);
        profile_free(profile);
    }
    progress_clear();
    struct profile *sum = merger_end(merger);
    output_profile_or_die(out, sum);
    output_close_or_die(out);
    say_warnings(sum);
    profile_free(sum);
    path_list_end(&paths);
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
