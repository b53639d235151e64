// Sorts the samples of one column into findings. A sample goes by its row, unless a Python variable
// holds it: Python reuses dicts and lists without freeing them, so their stacks can be an innocent
// function's, and the holder is the surer guide.
#include "dump/profile/holder_labels.h"
#include "tools/analysis/answers/why_parts.h"
#include "tools/analysis/names/callers.h"
#include "tools/analysis/names/runtime_frames.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <inttypes.h>

// A recycled object still counts for this much in choosing a name, in case there is no other.
#define RECYCLED_SAY 0.001
#define MOST_OF_IT 0.5

struct view {
    const struct profile *profile;
    struct namer *namer;
    size_t column;
};

// One sample's share of a finding.
struct part {
    const struct view *view;
    size_t sample;
    uint32_t row, group;
    double bytes;
    const struct leak_row *verdict; // or NULL
};

struct group_key {
    uint32_t kind, is_holder, name;
};

struct group {
    struct group_key key;
    double bytes, bytes_per_hour, suspicious_bytes;
};

struct row_facts {
    double bytes, scanned_bytes;
    const struct leak_row *verdict, *own_verdict; // the second, of a holder or a stack
};

struct sorting {
    const struct row_question *question;
    struct view main, scanned;
    struct string_table names;    // of rows and holders
    ARRAY(struct row_facts) rows; // by those
    struct leak_study *holder_study, *stack_study;
    double total_bytes;
    char stack_name[32];
    struct holdings holdings; // of the scanned view
    ARRAY(struct part) parts;
    struct key_table group_keys;
    ARRAY(struct group) groups;
};

static const char *label_of(const struct view *view, size_t sample, const char *key) {
    const struct profile *profile = view->profile;
    const struct profile_label *label =
        profile_find_label(profile, sample, profile_find_string(profile, key));
    return label ? profile_string(profile, label->text) : NULL;
}

static bool has_label(const struct view *view, size_t sample, const char *key, const char *value) {
    const char *found = label_of(view, sample, key);
    return found && strcmp(found, value) == 0;
}

static const char *python_holder_of(void *view, size_t sample) {
    return label_of(view, sample, LABEL_HOLDER_SIZE) ? label_of(view, sample, LABEL_HOLDER) : NULL;
}

static uint32_t number_of(struct sorting *sorting, const char *name) {
    uint32_t number = string_table_add(&sorting->names, name ?: NAME_NO_STACK);
    if (number >= sorting->rows.count)
        ARRAY_EXTEND(sorting->rows, number + 1 - sorting->rows.count);
    return number;
}

static struct row_facts *facts_of(struct sorting *sorting, const char *name) {
    uint32_t number = number_of(sorting, name);
    return &sorting->rows.items[number];
}

static void add_parts(struct sorting *sorting, const struct view *view) {
    profile_text member_key = profile_find_string(view->profile, LABEL_MEMBER);
    for (size_t sample = 0; sample < view->profile->samples.count; sample++) {
        double bytes = (double)profile_values(view->profile, sample)[view->column].amount;
        const struct profile_label *member = profile_find_label(view->profile, sample, member_key);
        if (bytes <= 0 || (member && sorting->question->member >= 0 &&
                           member->number != sorting->question->member))
            continue;
        uint32_t row = number_of(sorting, namer_row(view->namer, sample));
        struct row_facts *facts = &sorting->rows.items[row];
        *(view == &sorting->main ? &facts->bytes : &facts->scanned_bytes) += bytes;
        sorting->total_bytes += view == &sorting->main ? bytes : 0;
        *APPEND(sorting->parts) = (struct part){view, sample, row, .bytes = bytes};
    }
}

// The scan was of another moment. So it only divides each row, whose bytes stay those of `top`.
static void let_the_scan_divide_rows(struct sorting *sorting) {
    size_t kept = 0;
    ARRAY_EACH (part, sorting->parts) {
        const struct row_facts *row = &sorting->rows.items[part->row];
        if (part->view == &sorting->scanned)
            part->bytes *= row->bytes / row->scanned_bytes;
        if (part->bytes > 0 && (part->view == &sorting->scanned || !row->scanned_bytes))
            sorting->parts.items[kept++] = *part;
    }
    sorting->parts.count = kept;
}

static struct leak_study *judge(struct sorting *sorting, struct leak_dump dump) {
    struct leak_study *study = leak_study_new();
    if (leak_study_add(study, &dump))
        return study;
    const struct leak_report *report = leak_study_finish(study);
    ARRAY_EACH (verdict, report->rows)
        facts_of(sorting, verdict->name)->own_verdict = verdict;
    return study;
}

static const char *name_stack(struct sorting *sorting, const struct profile *profile,
                              size_t sample) {
    snprintf(sorting->stack_name, sizeof sorting->stack_name, "[stack %016" PRIx64 "]",
             leak_stack_of(profile, sample));
    return sorting->stack_name;
}

static const char *stack_of_leaking_row(void *context, size_t sample) {
    struct sorting *sorting = context;
    const struct leak_row *verdict =
        facts_of(sorting, namer_row(sorting->main.namer, sample))->verdict;
    return verdict && verdict->verdict == VERDICT_LEAK
               ? name_stack(sorting, sorting->main.profile, sample)
               : NULL;
}

// A helper's row can have a leak and a table, for different callers. So a stack that is steady by
// itself is taken out of a leak, and a verdict that one stack has earned says nothing of the
// others.
static const struct leak_row *verdict_on(struct sorting *sorting, const struct leak_row *verdict,
                                         const struct part *part) {
    if (!verdict || (verdict->verdict != VERDICT_LEAK && !verdict->stack) ||
        verdict->stack == leak_stack_of(part->view->profile, part->sample))
        return verdict;
    const struct leak_row *own =
        facts_of(sorting, name_stack(sorting, part->view->profile, part->sample))->own_verdict;
    return verdict->stack || (own && own->verdict == VERDICT_STEADY) ? own : verdict;
}

static enum why_kind kind_by(const struct leak_row *verdict) {
    if (!verdict || verdict->verdict == VERDICT_UNCLEAR)
        return WHY_UNCLEAR;
    return verdict->verdict == VERDICT_LEAK ? WHY_GROWING : WHY_STEADY;
}

// A buffer that grows by realloc has no old births. But if one look suspects that, and it is most
// of a heap that is seen to grow, two signs agree.
static bool is_growing_buffer(const struct sorting *sorting, const struct part *part) {
    return part->verdict && part->verdict->may_be_buffer &&
           sorting->question->heap_bytes_per_hour > 0 &&
           part->verdict->live_bytes > sorting->total_bytes / 2;
}

static void place_part(struct sorting *sorting, struct part *part) {
    const char *holder = python_holder_of((void *)part->view, part->sample);
    struct group_key key = {.is_holder = holder != NULL,
                            .name = holder ? number_of(sorting, holder) : part->row};
    part->verdict = verdict_on(sorting, sorting->rows.items[part->row].verdict, part);
    const struct leak_row *of_holder =
        holder ? verdict_on(sorting, sorting->rows.items[key.name].own_verdict, part) : NULL;
    if (of_holder && (kind_by(of_holder) != WHY_UNCLEAR || kind_by(part->verdict) == WHY_UNCLEAR))
        part->verdict = of_holder;
    key.kind = has_label(part->view, part->sample, LABEL_HELD, HELD_LOST) ? WHY_LOST
                                                                          : kind_by(part->verdict);
    if (key.kind == WHY_UNCLEAR && is_growing_buffer(sorting, part))
        key.kind = WHY_GROWING;
    const struct holding *holding =
        holding_of(&sorting->holdings, string_table_get(&sorting->names, part->row));
    if (key.kind == WHY_LOST && holding && holding->is_other_nearer) // that is where the fix goes
        key.name = number_of(sorting, holding->lost_with);
    struct group *group = KEYED_ITEM(sorting->group_keys, sorting->groups, key);
    part->group = group - sorting->groups.items;
    group->key = key;
    group->bytes += part->bytes;
    if (part->verdict && part->verdict->is_suspicious)
        group->suspicious_bytes += part->bytes;
}

// A verdict's pace is shared among the parts that it is about.
static void share_out_paces(struct sorting *sorting) {
    struct key_table verdicts = {0};
    ARRAY(double) totals = {0};
    ARRAY_EACH (part, sorting->parts)
        *KEYED_ITEM(verdicts, totals, (uintptr_t){(uintptr_t)part->verdict}) += part->bytes;
    ARRAY_EACH (part, sorting->parts)
        if (kind_by(part->verdict) == WHY_GROWING)
            sorting->groups.items[part->group].bytes_per_hour +=
                part->verdict->bytes_per_hour * part->bytes /
                *KEYED_ITEM(verdicts, totals, (uintptr_t){(uintptr_t)part->verdict});
    ARRAY_EACH (group, sorting->groups)
        if (group->key.kind == WHY_GROWING && !group->bytes_per_hour)
            group->bytes_per_hour =
                sorting->question->heap_bytes_per_hour * group->bytes / sorting->total_bytes;
    key_table_end(&verdicts);
    free(totals.items);
}

// Some of a group's parts, which are next to each other.
struct run {
    struct part *first, *end;
};

typedef uint64_t part_key(const struct part *part);

static double say_of(const struct part *part) {
    return part->bytes * (label_of(part->view, part->sample, LABEL_RECYCLED) ? RECYCLED_SAY : 1);
}

// Moves the parts that have a key to the front, and returns those.
static struct run those_with(struct run run, part_key *key_of, uint64_t key) {
    struct run those = {run.first, run.first};
    for (struct part *part = run.first; part < run.end; part++) {
        if (key_of(part) != key)
            continue;
        struct part displaced = *those.end;
        *those.end++ = *part;
        *part = displaced;
    }
    return those;
}

static struct run heaviest_by(struct run run, part_key *key_of, bool counts_recycled) {
    struct key_table keys = {0};
    ARRAY(double) sums = {0};
    uint64_t best = 0;
    double most = -1;
    for (const struct part *part = run.first; part < run.end; part++) {
        uint64_t key = key_of(part);
        double sum = *KEYED_ITEM(keys, sums, key) += counts_recycled ? part->bytes : say_of(part);
        best = sum > most ? key : best;
        most = sum > most ? sum : most;
    }
    key_table_end(&keys);
    free(sums.items);
    return those_with(run, key_of, best);
}

static double bytes_of(struct run run) {
    double bytes = 0;
    for (const struct part *part = run.first; part < run.end; part++)
        bytes += part->bytes;
    return bytes;
}

static uint64_t by_row(const struct part *part) {
    return part->row; // whose parts are all of one view
}

static uint64_t by_line(const struct part *part) {
    return (uint64_t)namer_origin(part->view->namer, part->sample).line;
}

static uint64_t by_library_call(const struct part *part) {
    return (uintptr_t)namer_origin(part->view->namer, part->sample).library_call;
}

static uint64_t by_holder(const struct part *part) {
    return (uintptr_t)label_of(part->view, part->sample, LABEL_HOLDER);
}

static uint64_t by_chain(const struct part *part) {
    return (uintptr_t)label_of(part->view, part->sample, LABEL_HOLDER_CHAIN);
}

static uint64_t by_verdict(const struct part *part) {
    return (uintptr_t)part->verdict;
}

static void find_callers(struct run run, struct why_finding *finding) {
    struct namer *namer = run.first->view->namer;
    struct callers *callers = callers_new(namer_count(namer));
    struct named_stack stack = {0};
    for (const struct part *part = run.first; part < run.end; part++)
        if ((stack = namer_stack(namer, part->sample)).count)
            callers_add(callers, stack, (int64_t)say_of(part) + 1);
    struct chain chain =
        stack.count ? callers_chain(callers, stack.names[0], namer_pool(namer)) : (struct chain){0};
    for (size_t i = 0; i < chain.count && chain.shares[i] >= MOST_OF_IT; i++)
        *APPEND(finding->callers) = strdup(chain.names[i]);
    callers_free(callers);
}

static void find_place(const struct sorting *sorting, struct run run, struct why_finding *finding) {
    run = heaviest_by(run, by_row, false);
    finding->name = strdup(string_table_get(&sorting->names, run.first->row));
    run = heaviest_by(run, by_line, false);
    find_callers(run, finding);
    run = heaviest_by(run, by_library_call, false);
    struct row_origin origin = namer_origin(run.first->view->namer, run.first->sample);
    finding->file = origin.file ? strdup(origin.file) : NULL;
    finding->line = origin.line;
    if (!origin.file)
        finding->file = script_file_in(finding->name, &finding->line);
    finding->library_call = origin.library_call ? strdup(origin.library_call) : NULL;
    finding->place = origin.file && origin.line && !origin.is_in_name
                         ? format_text("%s %s:%lld", finding->name, basename(origin.file),
                                       (long long)origin.line)
                         : strdup(finding->name);
}

static enum why_cause find_holder(struct run all, struct why_finding *finding) {
    struct run run = heaviest_by(all, by_holder, true);
    const struct view *view = run.first->view;
    const char *root = label_of(view, run.first->sample, LABEL_HOLDER);
    if (!root || bytes_of(run) < bytes_of(all) / 2)
        return root && has_label(view, run.first->sample, LABEL_HELD, HELD_HELD) ? CAUSE_HELD
                                                                                 : CAUSE_PLAIN;
    if (finding->kind == WHY_LOST)
        return strcmp(root, HOLDER_LOST_IN_CYCLES) == 0   ? CAUSE_IN_CYCLES
               : strcmp(root, HOLDER_NEVER_RELEASED) == 0 ? CAUSE_NEVER_RELEASED
                                                          : CAUSE_PLAIN;
    if (has_label(view, run.first->sample, LABEL_HELD, HELD_DOUBTFUL))
        return strcmp(root, HOLDER_UNCOLLECTED) == 0 ? CAUSE_UNCOLLECTED : CAUSE_DOUBTFUL;
    if (*root == '[' || strcmp(root, HOLDER_ANONYMOUS) == 0)
        return CAUSE_PLAIN;
    size_t sample = heaviest_by(run, by_chain, true).first->sample;
    const char *chain = label_of(view, sample, LABEL_HOLDER_CHAIN),
               *size = label_of(view, sample, LABEL_HOLDER_SIZE);
    finding->holder = strdup(root);
    finding->holding = format_text(
        "%s %s%s%s%s%s%s", label_of(view, sample, LABEL_HOLDER_ALSO) ? "likely held by" : "held by",
        root, size ? " (" : "", size ?: "", size ? ")" : "", chain ? " -> " : "", chain ?: "");
    return CAUSE_HELD;
}

static char *hanging_text(const struct holding *holding, const char *row, const char *shown_row) {
    if (strcmp(row, shown_row) != 0)
        return format_text("hangs from lost %s; most was allocated in %s", holding->lost_through,
                           row);
    return format_text("hangs from lost %s%s%s", holding->lost_through,
                       holding->lost_with ? ", with what is allocated in " : "",
                       holding->lost_with ?: "");
}

static void describe(const struct sorting *sorting, struct run run, struct group_key key,
                     struct why_finding *finding) {
    const char *heaviest_row =
        string_table_get(&sorting->names, heaviest_by(run, by_row, true).first->row);
    struct run own = those_with(run, by_row, key.name);
    find_place(sorting, own.end > own.first ? own : run, finding);
    enum why_cause cause = find_holder(run, finding);
    const struct leak_row *verdict = heaviest_by(run, by_verdict, true).first->verdict;
    const struct holding *holding = holding_of(&sorting->holdings, heaviest_row);
    if (finding->kind == WHY_LOST && cause != CAUSE_NEVER_RELEASED && holding &&
        holding->lost_through) {
        cause = CAUSE_THROUGH_ANOTHER;
        finding->holder = strdup(holding->lost_through);
        finding->holding = hanging_text(holding, heaviest_row, finding->name);
    } else if (finding->kind != WHY_LOST && profile_fact(sorting->main.profile, FACT_PEAK)) {
        cause = CAUSE_AT_PEAK;
    } else if (strcmp(finding->type, TYPE_MAPPED_RESIDENT) == 0) {
        cause = CAUSE_MAPPED;
    }
    finding->advice = why_advice_for_row(finding, cause, verdict ? verdict->reason : NULL);
}

static int by_group(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    return a->group != b->group ? (a->group < b->group ? -1 : 1)
                                : (a->sample > b->sample) - (a->sample < b->sample);
}

static int largest_first(const void *left, const void *right) {
    const struct why_finding *a = left, *b = right;
    return larger_first(a->bytes, b->bytes) ?: strcmp(a->name, b->name);
}

// Workers can reach one container by different names, and a row can be freed while it is scanned.
static void join_findings_of_one_line(why_finding_list *findings) {
    enum { MOST_COMPARED = 100 }; // only a finding with 1% of the total has a line
    size_t kept = 0;
    ARRAY_EACH (finding, *findings) {
        struct why_finding *same = NULL;
        for (size_t i = 0; i < kept && i < MOST_COMPARED && !same; i++)
            if (findings->items[i].kind == finding->kind &&
                strcmp(findings->items[i].place, finding->place) == 0)
                same = &findings->items[i];
        if (!same) {
            findings->items[kept++] = *finding;
            continue;
        }
        same->bytes += finding->bytes;
        same->bytes_per_hour += finding->bytes_per_hour;
        why_finding_end(finding);
    }
    findings->count = kept;
}

static void add_findings(struct sorting *sorting, why_finding_list *findings) {
    if (!sorting->parts.items)
        return;
    SORT(sorting->parts, by_group);
    struct run run = {.end = sorting->parts.items};
    ARRAY_EACH (group, sorting->groups) {
        run.first = run.end;
        while (run.end < sorting->parts.items + sorting->parts.count &&
               run.end->group == run.first->group)
            run.end++;
        struct why_finding *finding = APPEND(*findings);
        *finding = (struct why_finding){.kind = group->key.kind,
                                        .is_suspicious = group->key.kind == WHY_UNCLEAR &&
                                                         group->suspicious_bytes > group->bytes / 2,
                                        .bytes = (int64_t)(group->bytes + 0.5),
                                        .bytes_per_hour = group->bytes_per_hour,
                                        .type = sorting->question->type};
        if (finding->bytes >= sorting->question->least_bytes) {
            describe(sorting, run, group->key, finding);
        } else {
            finding->name = strdup(string_table_get(&sorting->names, run.first->row));
            finding->place = strdup(finding->name);
        }
    }
    SORT(*findings, largest_first);
    join_findings_of_one_line(findings);
    SORT(*findings, largest_first);
}

static bool open_view(struct view *view, const struct profile *profile, const char *type) {
    size_t column = profile ? find_type_or_synonym(profile, type) : NO_TYPE;
    if (column != NO_TYPE)
        *view = (struct view){profile, namer_new(profile, &WHY_NAMING), column};
    return column != NO_TYPE;
}

void why_find_rows(const struct row_question *question, why_finding_list *findings) {
    struct sorting sorting = {.question = question};
    if (!open_view(&sorting.main, question->profile, question->type))
        return;
    add_parts(&sorting, &sorting.main);
    if (open_view(&sorting.scanned, question->scanned, question->type)) {
        add_parts(&sorting, &sorting.scanned);
        let_the_scan_divide_rows(&sorting);
        struct measure measure = measure_of(question->scanned, sorting.scanned.column);
        holdings_find(&sorting.holdings, &measure, sorting.scanned.namer);
    }
    if (question->verdicts) {
        ARRAY_EACH (verdict, question->verdicts->rows)
            facts_of(&sorting, verdict->name)->verdict = verdict;
        sorting.stack_study =
            judge(&sorting, (struct leak_dump){question->profile, stack_of_leaking_row, &sorting});
        if (sorting.scanned.profile)
            sorting.holder_study =
                judge(&sorting,
                      (struct leak_dump){question->scanned, python_holder_of, &sorting.scanned});
    }
    ARRAY_EACH (part, sorting.parts)
        place_part(&sorting, part);
    share_out_paces(&sorting);
    add_findings(&sorting, findings);
    holdings_end(&sorting.holdings);
    namer_free(sorting.main.namer);
    namer_free(sorting.scanned.namer);
    leak_study_free(sorting.holder_study);
    leak_study_free(sorting.stack_study);
    string_table_end(&sorting.names);
    key_table_end(&sorting.group_keys);
    free(sorting.rows.items);
    free(sorting.parts.items);
    free(sorting.groups.items);
}

void why_finding_end(struct why_finding *finding) {
    ARRAY_EACH (caller, finding->callers)
        free(*caller);
    free(finding->callers.items);
    free(finding->name);
    free(finding->file);
    free(finding->place);
    free(finding->library_call);
    free(finding->holder);
    free(finding->holding);
    free(finding->advice);
}
