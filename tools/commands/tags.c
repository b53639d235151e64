// heaptally tags: whose memory it is.
#include "tools/analysis/stats/label_sums.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/commands/loading.h"
#include "tools/render/report_parts.h"

#include <inttypes.h>

static struct {
    const char *type, *key, *output_path;
    struct row_limit limit;
    struct filter filter;
    bool json, peak, all;
} options;

// One key, with its values.
struct section {
    const char *key;
    int64_t unlabelled;
    const struct label_sum *values;
    size_t count;
};

typedef ARRAY(struct section) section_list;

static section_list find_sections(const struct measure *measure, int64_t total,
                                  label_sum_list *values) {
    label_sum_list keys = {0};
    sum_by_label(measure, options.key, values);
    sum_by_label_key(measure, options.key, &keys);
    section_list sections = {0};
    size_t next = 0;
    ARRAY_EACH (key, keys) {
        struct section *section = APPEND(sections);
        *section = (struct section){profile_string(measure->profile, key->label.key),
                                    total - key->sum.amount, &values->items[next], 0};
        for (; next < values->count && values->items[next].label.key == key->label.key; next++)
            section->count++;
    }
    free(keys.items);
    return sections;
}

static json_t *json_section(const struct measure *measure, const struct section *section) {
    json_t *values = json_array();
    for (size_t i = 0; i < rows_to_show(options.limit, true, section->count); i++) {
        const struct label_sum *value = &section->values[i];
        json_t *name = value->label.text
                           ? json_text(profile_string(measure->profile, value->label.text))
                           : json_integer(value->label.number);
        json_t *entry = json_pack("{s:o, s:I}", "value", name, "total", value->sum.amount);
        json_set_interval(entry, "low", "high", estimate_interval(&value->sum, measure));
        json_array_append_new(values, entry);
    }
    return json_pack("{s:o, s:I, s:o}", "key", json_text(section->key), "unlabelled",
                     section->unlabelled, "values", values);
}

// `interval` is NULL where there is none to show.
static void add_figures(struct table *table, const struct measure *measure, int64_t amount,
                        int64_t total, const struct interval *interval) {
    table_cell(table, STYLE_PLAIN, "%s", human_amount((double)amount, measure->unit).text);
    table_cell(table, STYLE_PLAIN, "%s", human_share((double)amount, (double)total).text);
    if (shows_intervals(measure))
        table_cell(table, STYLE_DIM, "%s",
                   interval ? human_interval(*interval, measure->unit).text : "");
}

static void print_section(const struct measure *measure, const struct section *section,
                          int64_t total, FILE *out) {
    struct table table = {0};
    table_column(&table, "total", ALIGN_RIGHT);
    table_column(&table, "share", ALIGN_RIGHT);
    if (shows_intervals(measure))
        table_column(&table, "95% interval", ALIGN_RIGHT);
    table_column(&table, section->key, ALIGN_LEFT);
    size_t count = rows_to_show(options.limit, false, section->count);
    for (const struct label_sum *value = section->values; value < section->values + count;
         value++) {
        struct interval interval = estimate_interval(&value->sum, measure);
        add_figures(&table, measure, value->sum.amount, total, &interval);
        if (value->label.text)
            table_cell(&table, STYLE_BOLD, "%s",
                       profile_string(measure->profile, value->label.text));
        else
            table_cell(&table, STYLE_BOLD, "%" PRId64, value->label.number);
    }
    if (section->unlabelled) {
        add_figures(&table, measure, section->unlabelled, total, NULL);
        table_cell(&table, STYLE_DIM, NAME_NO_LABEL);
    }
    fputc('\n', out);
    table_print(&table, out);
    print_rows_left_out(out, section->count - count, "value");
}

static void report(const struct selection *selection, FILE *out) {
    const struct measure *measure = &selection->measure;
    struct estimate total = selection->total;
    label_sum_list values = {0};
    section_list sections = find_sections(measure, total.amount, &values);
    if (options.json) {
        json_t *document = json_heading(selection), *labels = json_array();
        ARRAY_EACH (section, sections)
            json_array_append_new(labels, json_section(measure, section));
        json_object_set_new(document, "labels", labels);
        json_print(document, out);
    } else {
        print_heading(out, selection);
        ARRAY_EACH (section, sections)
            print_section(measure, section, total.amount, out);
        if (!sections.count && options.key)
            fputs("\nNo sample has that label. Without --by, all are listed.\n", out);
        else if (!sections.count)
            fputs("\nNo labels. They come from heaptally_label_push, HEAPTALLY_LABELS and "
                  "HEAPTALLY_THREAD_NAMES.\n",
                  out);
    }
    free(sections.items);
    free(values.items);
}

static int run_tags(__attribute__((unused)) int count, char **operands) {
    const char *name = input_name(operands[0]);
    struct profile *profile = load_profile_or_die(
        operands[0], &(struct load_options){.peak = options.peak, .all = options.all});
    struct selection selection;
    struct failure failure;
    check_or_die(selection_begin(&selection, profile, name, options.type, &failure) &&
                     selection_filter(&selection, profile, &options.filter, &failure),
                 &failure);
    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    report(&selection, out);
    selection_end(&selection);
    output_close_or_die(out);
    profile_free(profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&options.type),
    ROWS_FLAG(&options.limit),
    {"by", &FLAG_TEXT, &options.key, "LABEL",
     .help = "list only this label, which may be `bytes`, the size of each object"},
    ALL_FLAG(&options.all),
    PEAK_FLAG(&options.peak),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally tags dump.pb.gz", "The live memory under each label."},
    {"heaptally tags --tagfocus tenant=acme dump.pb.gz",
     "The other labels of one tenant's memory."},
    {"heaptally tags --by bytes dump.pb.gz", "The live memory by the size of its objects."},
    {0},
};

const struct command TAGS_COMMAND = {
    .name = "tags",
    .summary = "show the memory under each value of each label",
    .operands = "FILE|PID",
    .min_operands = 1,
    .max_operands = 1,
    .description = "Lists each label's values with the memory that was allocated under them. Live "
                   "memory keeps the labels that it was allocated under, whoever uses it later.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_tags,
};
