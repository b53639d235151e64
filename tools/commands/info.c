// heaptally info: what a profile is of, and where the process's resident memory is.
#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/message.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/caveats.h"
#include "tools/render/file.h"
#include "tools/render/memory_report.h"
#include "tools/render/report_parts.h"
#include "tools/source/load.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static struct {
    const char *type, *output_path;
    struct filter filter;
    bool json, peak, all;
} options;

#define NO_ACCOUNT                                                                              \
    "\nResident memory is known only of a running process, and of a whole dump that heaptally " \
    "took of one.\n"

enum fact_form { AS_TEXT, AS_COUNT, AS_DURATION };

static const struct shown_fact {
    const char *fact, *key;
    const char *title; // NULL for one that the heading shows
    enum fact_form form;
} FACTS[] = {
    {FACT_PROGRAM, "program", NULL, AS_TEXT},
    {FACT_PID, "pid", NULL, AS_COUNT},
    {FACT_HOST, "host", "host", AS_TEXT},
    {FACT_RUN, "run", "run", AS_TEXT},
    {FACT_REASON, "reason", "taken by", AS_TEXT},
    {FACT_MERGED, "merged", "profiles merged", AS_COUNT},
    {FACT_UPTIME, "uptime_ns", "running for", AS_DURATION},
    {FACT_FORKED, "forked_ns", "forked after", AS_DURATION},
    {FACT_FINEST_RATE, "finest_rate", NULL, AS_COUNT},
    {FACT_COARSEST_RATE, "coarsest_rate", NULL, AS_COUNT},
    {FACT_SAMPLES_TAKEN, "samples_taken", "samples taken", AS_COUNT},
    {FACT_SAMPLES_LIVE, "samples_live", "samples live", AS_COUNT},
    {FACT_SAMPLES_DROPPED, "samples_dropped", "samples dropped", AS_COUNT},
};

struct info {
    const char *name;
    struct profile *profile;
    struct residence residence;
    struct measure measure;
    struct estimate total;
    int64_t whole; // before filtering
    bool has_memory;
    struct memory_account memory;
};

static void add_pair(struct table *table, const char *title, const char *value) {
    table_cell(table, STYLE_DIM, "%s", title);
    table_cell(table, STYLE_PLAIN, "%s", value);
}

static void print_facts(const struct profile *profile, FILE *out) {
    struct table table = {0};
    table_column(&table, "", ALIGN_LEFT);
    table_column(&table, "", ALIGN_LEFT);
    for (const struct shown_fact *shown = FACTS; shown < FACTS + COUNT_OF(FACTS); shown++) {
        const char *text = shown->title ? sole_fact(profile, shown->fact) : NULL;
        double number = text ? number_fact(profile, shown->fact) : NAN;
        if (text && shown->form == AS_TEXT)
            add_pair(&table, shown->title, text);
        else if (!isnan(number))
            add_pair(&table, shown->title,
                     (shown->form == AS_COUNT ? human_count : human_duration)(number).text);
    }
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (profile_has_type(profile, type))
            add_pair(&table, measure.name,
                     human_amount((double)estimate_total(&measure).amount, measure.unit).text);
    }
    fputc('\n', out);
    table_print(&table, out);
}

// What the profile holds of each process of a service, by its number. The caller frees the list.
static int64_t *member_totals(const struct measure *measure) {
    const struct profile *profile = measure->profile;
    size_t room = profile->comments.count; // each member has a fact
    int64_t *totals = calloc(room + 1, sizeof *totals);
    profile_text key = profile_find_string(profile, LABEL_MEMBER);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        const struct profile_label *label = profile_find_label(profile, sample, key);
        if (label && (uint64_t)label->number < room)
            totals[label->number] += profile_values(profile, sample)[measure->type].amount;
    }
    return totals;
}

static void print_members(const struct measure *measure, FILE *out) {
    if (!profile_fact(measure->profile, FACT_MEMBER))
        return;
    struct table table = {0};
    table_column(&table, "pid", ALIGN_RIGHT);
    table_column(&table, measure->name, ALIGN_RIGHT);
    table_column(&table, "RSS", ALIGN_RIGHT);
    table_column(&table, "running for", ALIGN_RIGHT);
    table_column(&table, "program", ALIGN_LEFT);
    int64_t *totals = member_totals(measure);
    struct member member;
    for (size_t position = 0, i = 0; member_next(measure->profile, &position, &member); i++) {
        table_cell(&table, STYLE_PLAIN, "%" PRId64, member.pid);
        table_cell(&table, STYLE_PLAIN, "%s", human_amount((double)totals[i], measure->unit).text);
        table_cell(&table, STYLE_PLAIN, "%s",
                   member.resident_bytes ? human_bytes((double)member.resident_bytes).text : "?");
        table_cell(&table, STYLE_PLAIN, "%s",
                   human_duration((double)(member.uptime_ns - member.began_ns)).text);
        table_cell(&table, STYLE_BOLD, "%s", member.program);
    }
    free(totals);
    fputc('\n', out);
    table_print(&table, out);
}

static json_t *json_members(const struct measure *measure) {
    if (!profile_fact(measure->profile, FACT_MEMBER))
        return json_null();
    json_t *list = json_array();
    int64_t *totals = member_totals(measure);
    struct member member;
    for (size_t position = 0, i = 0; member_next(measure->profile, &position, &member); i++)
        json_array_append_new(
            list,
            json_pack("{s:I, s:o, s:I, s:o}", "pid", (json_int_t)member.pid, "program",
                      json_text(member.program), "total", (json_int_t)totals[i], "resident_bytes",
                      json_amount(member.resident_bytes ? (double)member.resident_bytes : NAN)));
    free(totals);
    return list;
}

static void print_info(const struct info *info, FILE *out) {
    print_heading(out, &info->measure, info->name, &info->total, info->whole);
    print_facts(info->measure.profile, out);
    print_members(&info->measure, out);
    if (info->has_memory)
        print_memory(&info->memory, out);
    else
        fputs(NO_ACCOUNT, out);
}

static json_t *json_info(const struct info *info) {
    const struct profile *profile = info->measure.profile;
    json_t *document = json_heading(&info->measure, &info->total, info->whole);
    for (const struct shown_fact *shown = FACTS; shown < FACTS + COUNT_OF(FACTS); shown++) {
        const char *text = sole_fact(profile, shown->fact);
        double number = text ? number_fact(profile, shown->fact) : NAN;
        json_object_set_new(document, shown->key,
                            shown->form == AS_TEXT ? json_text(text) : json_amount(number));
    }
    json_object_set_new(document, "time_ns",
                        profile->time_ns ? json_integer(profile->time_ns) : json_null());
    json_object_set_new(document, "rate", json_integer(profile->period));
    json_t *types = json_array();
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (profile_has_type(profile, type))
            json_array_append_new(types,
                                  json_pack("{s:o, s:o, s:I}", "type", json_text(measure.name),
                                            "unit", json_text(measure.unit), "total",
                                            (json_int_t)estimate_total(&measure).amount));
    }
    json_object_set_new(document, "types", types);
    json_object_set_new(document, "processes", json_members(&info->measure));
    json_object_set_new(document, "memory",
                        info->has_memory ? json_memory(&info->memory) : json_null());
    return document;
}

// A core dump's total is not RSS, so it cannot be set against one that is.
static bool can_compare_memory(const struct info *before, const struct info *after) {
    return before->has_memory && after->has_memory &&
           before->memory.total_is_rss == after->memory.total_is_rss;
}

static void print_changed_totals(const struct profile *before, const struct profile *after,
                                 FILE *out) {
    struct table table = {0};
    table_column(&table, "before", ALIGN_RIGHT);
    table_column(&table, "after", ALIGN_RIGHT);
    table_column(&table, "change", ALIGN_RIGHT);
    table_column(&table, "type", ALIGN_LEFT);
    for (size_t type = 0; type < after->types.count; type++) {
        struct measure later = measure_of(after, type);
        size_t same_type = find_type_or_synonym(before, later.name);
        if (!profile_has_type(after, type) || same_type == NO_TYPE)
            continue;
        struct measure earlier = measure_of(before, same_type);
        double from = (double)estimate_total(&earlier).amount,
               to = (double)estimate_total(&later).amount;
        table_cell(&table, STYLE_PLAIN, "%s", human_amount(from, earlier.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", human_amount(to, later.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", human_change(to - from, later.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", later.name);
    }
    fputc('\n', out);
    table_print(&table, out);
}

static void print_comparison(const struct info *before, const struct info *after, FILE *out) {
    struct caveats caveats = {.coverage = coverage_between(&before->residence, &after->residence)};
    caveats_add_warnings_of(&caveats, before->profile);
    caveats_add_warnings_of(&caveats, after->profile);
    if (count_fact(before->profile, FACT_SAMPLES_TAKEN, 1) ||
        count_fact(after->profile, FACT_SAMPLES_TAKEN, 1))
        caveats_drop_nothing_sampled(&caveats);
    fputs("before: ", out);
    print_origin(out, &before->measure, before->name);
    fputs("after:  ", out);
    print_origin(out, &after->measure, after->name);
    print_caveats(&caveats, out);
    caveats_end(&caveats);
    print_changed_totals(before->profile, after->profile, out);
    if (can_compare_memory(before, after))
        print_memory_change(&before->memory, &after->memory, out);
    else
        fputs(NO_ACCOUNT, out);
}

static json_t *json_comparison(const struct info *before, const struct info *after) {
    json_t *document = json_info(after);
    json_object_set_new(document, "before", json_info(before));
    json_object_set_new(document, "memory_change",
                        can_compare_memory(before, after)
                            ? json_memory_change(&before->memory, &after->memory)
                            : json_null());
    return document;
}

static struct info load_info(const char *argument) {
    struct info info = {.name = input_name(argument)};
    info.profile = load_profile_or_die(
        argument, &(struct load_options){.peak = options.peak, .all = options.all});
    info.measure = choose_measure_or_die(info.profile, info.name, options.type);
    info.whole = estimate_total(&info.measure).amount;
    info.has_memory = memory_account_of(info.profile, &info.memory);
    info.residence = residence_of(info.profile);
    filter_or_die(info.profile, info.name, &options.filter);
    info.total = estimate_total(&info.measure);
    return info;
}

static int run_info(int count, char **operands) {
    bool compares = count == 2;
    if (compares && strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
        die("standard input: it can be only one of the two profiles");
    struct info before = compares ? load_info(operands[0]) : (struct info){0};
    struct info info = load_info(operands[count - 1]);

    FILE *out = output_open_or_die(options.output_path, OUTPUT_TEXT);
    if (options.json)
        json_print_or_die(compares ? json_comparison(&before, &info) : json_info(&info), out);
    else if (compares)
        print_comparison(&before, &info, out);
    else
        print_info(&info, out);
    output_close_or_die(out);
    profile_free(before.profile);
    profile_free(info.profile);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    TYPE_FLAG(&options.type),
    ALL_FLAG(&options.all),
    PEAK_FLAG(&options.peak),
    JSON_FLAG(&options.json),
    OUTPUT_FLAG(&options.output_path),
    FILTER_FLAGS(&options.filter),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally info dump.pb.gz", "Why RSS is larger than the profile."},
    {"heaptally info 1234", "The same for a running process."},
    {"heaptally info before.pb.gz after.pb.gz", "Which part of RSS grew."},
    {0},
};

const struct command INFO_COMMAND = {
    .name = "info",
    .summary = "describe a profile, and account for resident memory",
    .operands = "[BEFORE] FILE|PID",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Shows the process, the rate, the sample counts and any warnings. Then it divides the "
        "resident memory at the time of the dump between live objects, the allocator's overheads, "
        "heaptally, stacks, mapped files and other memory. Filters narrow the profile's totals, "
        "but not that account. Given two profiles, it shows how each figure changed.\n\n"
        "FILE is a profile, a ledger file, a core dump, - for standard input, or a directory, for "
        "its latest dump. PID is a running process.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_info,
};
