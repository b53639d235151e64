#include "tools/scan/check/check_report.h"

#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/render/report_parts.h"
#include "tools/scan/check/valgrind_stacks.h"

#include <inttypes.h>
#include <sys/wait.h>

struct lost_stack {
    size_t sample; // one of those that have this stack
    int64_t bytes, objects;
    bool is_direct, is_in_cycle;
};

typedef ARRAY(struct lost_stack) lost_stack_list;

static bool has_label(const struct profile *profile, size_t sample, const char *key,
                      const char *value) {
    const struct profile_label *label =
        profile_find_label(profile, sample, profile_find_string(profile, key));
    return label && strcmp(profile_string(profile, label->text), value) == 0;
}

static int by_stack(const void *left, const void *right, void *context) {
    const struct lost_stack *a = left, *b = right;
    const struct profile *profile = context;
    struct profile_span first = profile->samples.items[a->sample].frames,
                        second = profile->samples.items[b->sample].frames;
    if (a->is_direct != b->is_direct)
        return b->is_direct - a->is_direct;
    if (first.count != second.count)
        return first.count < second.count ? -1 : 1;
    return first.first == second.first
               ? 0
               : memcmp(profile->frames.items + first.first, profile->frames.items + second.first,
                        first.count * sizeof *profile->frames.items);
}

static int by_importance(const void *left, const void *right) {
    const struct lost_stack *a = left, *b = right;
    if (a->is_direct != b->is_direct)
        return b->is_direct - a->is_direct;
    int by_bytes = larger_first(a->bytes, b->bytes);
    return by_bytes ? by_bytes : (a->sample > b->sample) - (a->sample < b->sample);
}

// Direct losses first, and then the largest. The caller frees the items.
static lost_stack_list find_lost_stacks(const struct profile *profile) {
    lost_stack_list list = {0};
    for (size_t i = 0; i < profile->samples.count; i++)
        if (has_label(profile, i, LABEL_HELD, HELD_LOST))
            *APPEND(list) =
                (struct lost_stack){i, profile_values(profile, i)[HEAP_INUSE_SPACE].amount,
                                    profile_values(profile, i)[HEAP_INUSE_OBJECTS].amount,
                                    has_label(profile, i, LABEL_LOSS, LOSS_IS_DIRECT),
                                    has_label(profile, i, LABEL_HOLDER, HOLDER_LOST_IN_CYCLES)};
    if (!list.count)
        return list;
    qsort_r(list.items, list.count, sizeof *list.items, by_stack, (void *)profile);
    struct lost_stack *last = list.items;
    for (const struct lost_stack *next = last + 1; next < list.items + list.count; next++) {
        if (by_stack(last, next, (void *)profile) != 0) {
            *++last = *next;
            continue;
        }
        last->bytes += next->bytes;
        last->objects += next->objects;
        last->is_in_cycle &= next->is_in_cycle;
    }
    list.count = last + 1 - list.items;
    SORT(list, by_importance);
    return list;
}

struct report {
    const struct check_form *options;
    FILE *out;
    json_t *rows, *losses; // only for JSON
    struct caveats caveats;
    int64_t direct_bytes, indirect_bytes, lost_objects, doubtful_bytes, held_bytes;
};

static const char *plural(int64_t count, const char *ending) {
    return count == 1 ? "" : ending;
}

static json_t *json_frame(const struct profile *profile, const struct profile_location *location,
                          const struct profile_line *line, const char *name) {
    const char *file =
        line ? profile_string(profile, profile->functions.items[line->function].file) : "";
    const char *module =
        location->mapping == PROFILE_NONE
            ? NULL
            : profile_string(profile, profile->mappings.items[location->mapping].file);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "function", json_text(name), "file",
                     json_text(*file ? file : NULL), "line",
                     line && line->number ? json_integer(line->number) : json_null(), "module",
                     json_text(module), "address", json_sprintf("0x%" PRIx64, location->address));
}

// Every frame, wrappers and inlined functions included, the innermost first.
static json_t *json_stack(const struct profile *profile, const struct namer *namer, size_t sample) {
    json_t *stack = json_array();
    struct profile_span frames = profile->samples.items[sample].frames;
    for (uint32_t i = 0; i < frames.count; i++) {
        uint32_t number = profile->frames.items[frames.first + i], inlined = 0;
        const struct profile_location *location = &profile->locations.items[number];
        do {
            const struct profile_line *line =
                location->lines.count ? &profile->lines.items[location->lines.first + inlined]
                                      : NULL;
            json_array_append_new(
                stack, json_frame(profile, location, line,
                                  namer_text(namer, namer_frame(namer, number, inlined))));
        } while (++inlined < location->lines.count);
    }
    return stack;
}

static void print_frame(FILE *out, const json_t *frame) {
    const char *function = json_string_value(json_object_get(frame, "function")),
               *file = json_string_value(json_object_get(frame, "file")),
               *module = json_string_value(json_object_get(frame, "module"));
    json_int_t line = json_integer_value(json_object_get(frame, "line"));
    fputs("    ", out);
    print_text(out, function);
    set_style(out, STYLE_DIM);
    if (file || (module && !strstr(function, basename(module)))) {
        fputs("  ", out);
        print_text(out, file ? file : basename(module));
    }
    if (file && line)
        fprintf(out, ":%" JSON_INTEGER_FORMAT, line);
    set_style(out, STYLE_PLAIN);
    fputc('\n', out);
}

// Wrappers and the language's runtime are left out, unless the stack has nothing else.
static void print_stack(FILE *out, const json_t *stack, struct frame_uses uses) {
    bool has_own = false;
    for (size_t i = 0; i < uses.count; i++)
        has_own |= uses.items[i] == FRAME_NAMES_ROW;
    for (size_t i = 0; i < uses.count; i++) {
        const json_t *frame = json_array_get(stack, i);
        if (!has_own || uses.items[i] == FRAME_NAMES_ROW ||
            strcmp(json_string_value(json_object_get(frame, "function")), FRAME_CUT) == 0)
            print_frame(out, frame);
    }
}

static void print_loss(FILE *out, const struct lost_stack *lost, const json_t *stack,
                       struct frame_uses uses, const char *suppression) {
    set_style(out, STYLE_BOLD);
    fprintf(out, "%s in %s object%s lost %s", human_bytes((double)lost->bytes).text,
            human_count((double)lost->objects).text, plural(lost->objects, "s"),
            lost->is_direct ? "directly" : "indirectly");
    set_style(out, STYLE_PLAIN);
    fprintf(out, "%s, allocated at\n", lost->is_direct && lost->is_in_cycle ? ", in a cycle" : "");
    print_stack(out, stack, uses);
    fputs(suppression ?: "", out);
    fputc('\n', out);
}

static json_t *with_process(json_t *entry, const struct profile *profile) {
    json_object_set_new(entry, "program", json_text(profile_fact(profile, FACT_PROGRAM)));
    json_object_set_new(entry, "pid", json_amount(number_fact(profile, FACT_PID)));
    return entry;
}

static void report_losses(struct report *report, const struct profile *profile,
                          struct namer *namer) {
    const struct check_form *options = report->options;
    lost_stack_list list = find_lost_stacks(profile);
    size_t count = rows_to_show(options->limit, true, list.count);
    if (list.count && !options->json) {
        struct measure measure = measure_of(profile, HEAP_INUSE_SPACE);
        print_origin(report->out, &measure, "the command");
        fputc('\n', report->out);
    }
    ARRAY_EACH (lost, list) {
        *(lost->is_direct ? &report->direct_bytes : &report->indirect_bytes) += lost->bytes;
        report->lost_objects += lost->objects;
        if (lost >= list.items + count)
            continue;
        json_t *stack = json_stack(profile, namer, lost->sample);
        const char *name = namer_row(namer, lost->sample);
        char *suppression =
            options->prints_suppressions ? valgrind_suppression(profile, lost->sample, name) : NULL;
        if (options->json)
            json_array_append_new(
                report->losses,
                with_process(json_pack("{s:o, s:I, s:I, s:b, s:b, s:O, s:s*}", "name",
                                       json_text(name), "bytes", lost->bytes, "objects",
                                       lost->objects, "direct", lost->is_direct, "in_cycle",
                                       lost->is_in_cycle, "stack", stack, "suppression",
                                       suppression),
                             profile));
        else
            print_loss(report->out, lost, stack, namer_uses(namer, lost->sample), suppression);
        free(suppression);
        json_decref(stack);
    }
    if (!options->json)
        print_rows_left_out(report->out, list.count - count, "stack");
    free(list.items);
}

static void report_process(struct report *report, struct profile *profile) {
    struct holders_answer answer;
    struct failure failure;
    // It cannot fail, since the profile is a scan's and there is no filter.
    find_holders(&answer, profile, "the command", &report->options->naming, &(struct filter){0},
                 &failure);
    report_losses(report, profile, answer.namer);
    report->doubtful_bytes += answer.holdings.doubtful;
    report->held_bytes += answer.holdings.held;
    caveats_add_warnings_of(&report->caveats, profile);
    json_t *rows = report->options->json ? json_holder_rows(&answer) : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append(report->rows, with_process(json_array_get(rows, i), profile));
    json_decref(rows);
    holders_answer_end(&answer);
}

static void add_warning(struct report *report, char *text) {
    caveats_warn(&report->caveats, text);
    free(text);
}

static void add_run_warnings(struct report *report, const struct check *check) {
    ARRAY_EACH (gap, check->gaps)
        caveats_warn(&report->caveats, *gap);
    if (WIFSIGNALED(check->run.status))
        add_warning(report, format_text("the command was ended by a signal: %s",
                                        strsignal(WTERMSIG(check->run.status))));
    if (check->run.has_seen_children)
        add_warning(report, format_text("the command's child processes were not checked, as "
                                        "--no-children asks"));
    for (uint32_t i = 1; i < string_table_count(&check->remarks); i++)
        caveats_warn(&report->caveats, string_table_get(&check->remarks, i));
    if (check->run.running_count)
        add_warning(report, format_text("%zu child process%s outlived the command, and went "
                                        "unchecked",
                                        check->run.running_count,
                                        plural((int64_t)check->run.running_count, "es")));
}

static void print_json(const struct report *report, const struct check *check,
                       const suppression_list *suppressions) {
    json_t *used = json_array();
    ARRAY_EACH (suppression, *suppressions)
        json_array_append_new(used, json_pack("{s:o, s:I, s:I}", "pattern",
                                              json_text(suppression->pattern), "bytes",
                                              (json_int_t)suppression->bytes, "objects",
                                              (json_int_t)suppression->objects));
    json_print(json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:b, s:O, s:O, s:o, s:o}", "lost",
                         report->direct_bytes + report->indirect_bytes, "lost_directly",
                         report->direct_bytes, "lost_objects", report->lost_objects, "doubtful",
                         report->doubtful_bytes, "held", report->held_bytes, "processes",
                         (json_int_t)check->checked_count, "complete", !check->gaps.count, "losses",
                         report->losses, "rows", report->rows, "suppressions", used, "warnings",
                         json_sentences(&report->caveats.warnings)),
               report->out);
}

static void print_summary(const struct report *report, const struct check *check,
                          const suppression_list *suppressions) {
    FILE *out = report->out;
    ARRAY_EACH (suppression, *suppressions) {
        if (!suppression->objects)
            continue;
        fprintf(
            out, "suppressed %s in %s object%s by %s", human_bytes((double)suppression->bytes).text,
            human_count((double)suppression->objects).text,
            plural((int64_t)suppression->objects, "s"), suppression->frames.count ? "" : "leak:");
        print_text(out, suppression->pattern);
        fputc('\n', out);
    }
    print_caveats(&report->caveats, out);
    fputs("heaptally check: ", out);
    if (report->lost_objects)
        fprintf(out, "%s lost in %s object%s (%s directly)",
                human_bytes((double)(report->direct_bytes + report->indirect_bytes)).text,
                human_count((double)report->lost_objects).text, plural(report->lost_objects, "s"),
                human_bytes((double)report->direct_bytes).text);
    else
        fputs(check->gaps.count ? "incomplete, so there is no verdict" : "nothing was lost", out);
    if (check->checked_count > 1 || (check->checked_count && check->has_unchecked))
        fprintf(out, "; %zu process%s checked%s", check->checked_count,
                check->checked_count > 1 ? "es were" : " was",
                check->has_unchecked ? ", but not all" : "");
    else if (check->checked_count)
        fprintf(out, "; %s still held", human_bytes((double)report->held_bytes).text);
    if (report->doubtful_bytes)
        fprintf(out, "; %s doubtful", human_bytes((double)report->doubtful_bytes).text);
    fputc('\n', out);
}

bool check_report(const struct check *check, const suppression_list *suppressions,
                  const struct check_form *options, FILE *out) {
    struct report report = {options, out, json_array(), .losses = json_array(),
                            .held_bytes = (int64_t)check->dropped_bytes};
    ARRAY_EACH (profile, check->profiles)
        report_process(&report, *profile);
    add_run_warnings(&report, check);
    if (options->json)
        print_json(&report, check, suppressions);
    else
        print_summary(&report, check, suppressions);
    json_decref(report.rows);
    json_decref(report.losses);
    caveats_end(&report.caveats);
    return report.lost_objects > 0;
}
