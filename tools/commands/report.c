// heaptally report: the page, from files.
#include "tools/base/message.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/caveats.h"
#include "tools/render/file.h"
#include "tools/render/page/page.h"
#include "tools/source/directory.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_history.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "report.html"

static const char *output_path;
static struct load_options loading = {.symbols.wants_lines = true};
static struct page_request request;

// `paths` names the profiles, or is empty if they are the moments of a service.
static void write_page(const profile_list *profiles, const path_list *paths, FILE *out) {
    struct page_dump *dumps = calloc(profiles->count, sizeof *dumps);
    for (size_t i = 0; i < profiles->count; i++)
        dumps[i] = (struct page_dump){profiles->items[i],
                                      paths->count ? input_name(paths->items[i]) : NULL};
    request.dumps = dumps;
    request.dump_count = profiles->count;
    struct page page;
    struct failure failure;
    if (!page_render(&request, &page, &failure))
        die("%s", failure.text);
    fwrite(page.html, 1, page.size, out);
    free(page.html);
    free(dumps);
}

static void load_inputs(int count, char **operands, path_list *paths, profile_list *profiles) {
    if (count == 1 && loading.all &&
        load_service_moments_or_die(operands[0], &loading, PAGE_MAX_DUMPS, profiles))
        return;
    *paths = count > 1 && loading.all ? copy_arguments_or_die(count, operands)
                                      : expand_arguments_or_die(count, operands);
    if (paths->count > PAGE_MAX_DUMPS)
        die("a report holds at most %d dumps, not %zu", PAGE_MAX_DUMPS, paths->count);
    load_profiles_or_die(paths->items, paths->count, &loading,
                         ARRAY_EXTEND(*profiles, paths->count));
    if (count == 1)
        warn_of_other_processes(profiles->items[profiles->count - 1], operands[0]);
}

static int run_report(int count, char **operands) {
    bool is_default_output = !output_path && isatty(STDOUT_FILENO);
    FILE *out = output_open_or_die(is_default_output ? DEFAULT_OUTPUT : output_path, OUTPUT_TEXT);
    path_list paths = {0};
    profile_list profiles = {0};
    load_inputs(count, operands, &paths, &profiles);
    write_page(&profiles, &paths, out);
    output_close_or_die(out);
    mention_idle_folds(&request.naming, (const struct profile *const *)profiles.items,
                       profiles.count);
    symbolize_hint(profiles.items[profiles.count - 1]);
    if (is_default_output)
        say("wrote %s", DEFAULT_OUTPUT);
    profile_list_end(&profiles);
    path_list_end(&paths);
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
