// heaptally report: the page, from files.
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/page/page.h"
#include "tools/source/pair.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "report.html"

static const char *output_path;
static struct load_options loading = {.symbols.wants_lines = true};
static struct page_request request = {.gives_profiles = true};

static void add_moments(struct page_builder *builder, struct series *series,
                        struct caveats *hints) {
    struct failure failure;
    for (struct loaded_moment loaded;;) {
        check_or_die(series_next(series, &loaded, &failure), &failure);
        if (!loaded.profile)
            return;
        const struct moment *moment = loaded.moment;
        if (moment->is_latest)
            symbolize_add_hints(loaded.profile, hints);
        struct page_dump dump = {loaded.profile, moment->is_sum ? NULL : loaded.name,
                                 moment->is_left_out, moment->is_latest,
                                 .is_round = moment->is_sum};
        check_or_die(page_add(builder, &dump, &failure), &failure);
    }
}

static void write_page(struct page_builder *builder, struct series *series,
                       const struct caveats *hints, FILE *out) {
    struct pair pair;
    struct page page;
    struct failure failure;
    check_or_die(series_load_pair(series, &pair, &failure), &failure);
    if (pair.profiles[1])
        page_set_pair(builder, pair.profiles);
    series_add_warnings(series, &pair.caveats);
    caveats_add(&pair.caveats, hints);
    check_or_die(page_finish(builder, &pair.caveats, &page, &failure), &failure);
    fwrite(page.html, 1, page.size, out);
    free(page.html);
    pair_end(&pair);
}

static void check_dump_count(size_t count) {
    if (count > PAGE_MAX_DUMPS)
        die("a report holds at most %d dumps, not %zu", PAGE_MAX_DUMPS, count);
}

static int run_report(int count, char **operands) {
    check_dump_count(count); // before any is read
    bool is_default_output = !output_path && isatty(STDOUT_FILENO);
    FILE *out = output_open_or_die(is_default_output ? DEFAULT_OUTPUT : output_path, OUTPUT_TEXT);
    struct series series = {
        .options = &loading, .use = SERIES_TO_CHART, .most_moments = PAGE_MAX_DUMPS};
    struct failure failure;
    check_or_die(series_open(&series, count, operands, &failure), &failure);
    check_dump_count(series.moments.count);
    request.ending_note = series.ending_note;
    struct page_builder *builder = page_builder_new(&request);
    struct caveats hints = {0};
    add_moments(builder, &series, &hints);
    write_page(builder, &series, &hints, out);
    output_close_or_die(out);
    ARRAY_EACH (hint, hints.warnings)
        say("%s", *hint);
    if (is_default_output)
        say("wrote %s", DEFAULT_OUTPUT);
    caveats_end(&hints);
    page_builder_free(builder);
    series_end(&series);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    OUTPUT_FLAG(&output_path),        TYPE_FLAG(&request.type),
    ALL_FLAG(&loading.all),           PEAK_FLAG(&loading.peak),
    DEBUG_DIR_FLAG(&loading.symbols), NAMING_FLAGS(&request.naming),
    FILTER_FLAGS(&loading.filter),    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally report heap.pb.gz -o report.html", "look at one dump"},
    {"heaptally report dumps/ -o report.html", "see how the heap changed over time"},
    {0},
};

const struct command REPORT_COMMAND = {
    .name = "report",
    .summary = "write a web page with a flame graph, a table and the heap over time",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Writes one page that needs no network and no other file, so it can be attached to a "
        "ticket. Given several dumps, or a directory of them, it charts the heap over time and "
        "compares any two. Source lines are added where debug information is at hand.\n\n"
        "Without -o the page goes to standard output, or to " DEFAULT_OUTPUT
        " if that is a terminal. What a filter removes is not in the page at all.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_report,
};
