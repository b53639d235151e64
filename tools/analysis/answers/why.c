// Studies a series, has its latest profile drawn up as findings, and sums those up.
#include "dump/base/clock.h"
#include "tools/analysis/answers/why_drawing.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/analysis/stats/peak.h"
#include "tools/analysis/stats/runtime_notes.h"
#include "tools/base/memory.h"

#include <math.h>
#include <sys/param.h>

// A row gets a line if it has this share of the total, and this many samples' worth of bytes.
#define LEAST_SHARE 0.01
#define LEAST_SAMPLES 4
#define LEAST_ROW_BYTES ((int64_t)MIB)

#define NO_TROUBLE "No trouble found."
#define NO_TROUBLE_SEEN "No trouble shows in the part that could be read."

struct why_study {
    struct leak_study *heap, *mappings;
    bool has_heap, has_mappings;
    struct residence first; // of the latest run
    int64_t first_ns;
    char *run;
};

struct why_study *why_study_new(void) {
    struct why_study *study = malloc(sizeof *study);
    *study = (struct why_study){.heap = leak_study_new(), .mappings = leak_study_new()};
    leak_study_choose_type(study->mappings, TYPE_MAPPED_RESIDENT);
    return study;
}

void why_study_glance(struct why_study *study, const struct profile *profile) {
    const char *run = profile_fact(profile, FACT_RUN) ?: "";
    if (study->run && strcmp(study->run, run) == 0)
        return;
    free(study->run);
    study->run = strdup(run);
    study->first = residence_of(profile);
    study->first_ns = profile->time_ns;
}

void why_study_add(struct why_study *study, const struct profile *profile) {
    why_study_glance(study, profile);
    struct namer *namer = namer_new(profile, &WHY_NAMING);
    study->has_heap |= !leak_study_add_named(study->heap, profile, namer);
    study->has_mappings |= !leak_study_add_named(study->mappings, profile, namer);
    namer_free(namer);
}

static void add_the_rest(struct drawing *drawing) {
    struct why_answer *answer = drawing->answer;
    const struct {
        int64_t bytes;
        const char *phrase;
    } large[] = {
        {count_fact(drawing->profile, FACT_MEMORY_INHERITED, 0),
         "heap that forked processes share, counted again in each one's RSS"},
        {drawing_line_bytes(drawing, "files"), "code and mapped files"},
        {drawing_line_bytes(drawing, "unreturned"),
         "free pages that the allocator has yet to return"},
        {drawing_line_bytes(drawing, "rounding"),
         "padding, from rounding objects up to their size class"},
    };
    bool has_files = false;
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        int64_t bytes = MIN(large[i].bytes, drawing_unplaced_bytes(drawing));
        if (drawing_is_notable(drawing, bytes))
            why_add_phrase(answer, WHY_OTHER, bytes, strdup(large[i].phrase), NULL);
        has_files |= i == 1 && drawing_is_notable(drawing, bytes);
    }
    int64_t rest = drawing_unplaced_bytes(drawing);
    if (rest > 0 && drawing->account.line_count)
        why_add_phrase(answer, WHY_OTHER, rest,
                       strdup(!answer->total_is_rss ? "the allocator"
                              : has_files           ? "data, stacks and the allocator"
                                                    : "code, data, stacks and the allocator"),
                       NULL);
    else if (answer->findings.count) // rounding
        answer->findings.items[answer->findings.count - 1].bytes += rest;
}

// Samples name only part of the free space, so the named part goes first even if it is less.
static void put_named_pinners_first(why_finding_list *findings) {
    struct why_finding *nameless = NULL;
    ARRAY_EACH (finding, *findings) {
        if (finding->kind != WHY_FRAGMENTED)
            continue;
        if (finding->type && nameless) {
            struct why_finding named = *finding;
            *finding = *nameless;
            *nameless = named;
        }
        nameless = finding->type ? NULL : finding;
    }
}

static void sum_up(struct drawing *drawing, int64_t unclear_bytes) {
    struct why_answer *answer = drawing->answer;
    int64_t unseen_bytes = 0;
    bool has_trouble = false, has_suspect = false, grows_unseen = false;
    ARRAY_EACH (finding, answer->findings) {
        answer->bytes_per_hour += finding->bytes_per_hour;
        has_trouble |= why_is_trouble(finding->kind);
        unseen_bytes += finding->kind == WHY_UNSEEN ? finding->bytes : 0;
        *(finding->kind == WHY_UNSEEN ? &grows_unseen : &has_suspect) |= finding->is_suspicious;
    }
    if (has_trouble || answer->is_at_peak)
        return;
    if (grows_unseen)
        answer->summary = strdup("RSS is growing where the profile cannot see.");
    else if (unseen_bytes)
        answer->summary = format_text("No verdict: the profile cannot see %.0f%% of this memory.",
                                      100.0 * (double)unseen_bytes / (double)answer->total_bytes);
    else if (has_suspect || drawing_is_notable(drawing, unclear_bytes))
        answer->summary = strdup("No trouble is certain yet. Ask again once it has run for longer "
                                 "under load, or watch it with `heaptally why PID --seconds 60`.");
    else if (answer->caveats.warnings.count || !answer->total_is_rss)
        answer->summary = strdup(NO_TROUBLE_SEEN);
    else if (answer->peak.bytes)
        answer->summary = strdup("No trouble now, but the heap has been much larger.");
    else
        answer->summary = strdup(NO_TROUBLE);
}

void why_answer_take_as_peak(struct why_answer *answer, int64_t peak_bytes) {
    const struct why_finding *largest = NULL;
    ARRAY_EACH (finding, answer->findings)
        if (finding->type && strcmp(finding->type, KINDS[HEAP_INUSE_SPACE].name) == 0 &&
            (!largest || finding->bytes > largest->bytes))
            largest = finding;
    answer->peak = (struct why_peak){.bytes = peak_bytes, .is_shown = true};
    if (largest) {
        answer->peak.name = strdup(largest->name);
        answer->peak.row_bytes = largest->bytes;
    }
}

static void find_peak(struct drawing *drawing) {
    struct why_answer *answer = drawing->answer;
    if (answer->is_at_peak) {
        why_answer_take_as_peak(answer, answer->total_bytes);
        answer->peak.time_ns = peak_time_ns(drawing->profile);
        return;
    }
    struct past_peak past = find_past_peak(drawing->profile, &WHY_NAMING);
    if (!past.bytes)
        return;
    answer->peak = (struct why_peak){past.bytes, past.time_ns, past.pid, past.row,
                                     .row_bytes = past.row_bytes};
    why_finding_list rows = {0};
    why_find_rows(&(struct row_question){drawing->profile, TYPE_PEAK_SPACE,
                                         .least_bytes = past.row_bytes, .member = past.member},
                  &rows);
    ARRAY_EACH (row, rows)
        if (!answer->peak.place && strcmp(row->name, past.row) == 0)
            answer->peak.place = strdup(row->place);
    why_end_rows(&rows);
}

static void name_the_service(const struct profile *profile, struct why_answer *answer) {
    struct member oldest = {.program = profile_fact(profile, FACT_PROGRAM),
                            .pid = count_fact(profile, FACT_PID, 0)};
    member_next(profile, &(size_t){0}, &oldest);
    answer->program = oldest.program && *oldest.program ? strdup(oldest.program) : NULL;
    answer->pid = oldest.pid;
    answer->process_count = MAX(member_count(profile), 1);
}

static void measure_totals(struct drawing *drawing, const struct why_study *study, size_t column) {
    const struct profile *profile = drawing->profile;
    struct why_answer *answer = drawing->answer;
    struct measure live = measure_of(profile, column);
    if (!memory_account_of(profile, &drawing->account))
        drawing->account = (struct memory_account){.total_bytes = estimate_total(&live).amount};
    answer->total_bytes = drawing->account.total_bytes;
    answer->total_is_rss = drawing->account.total_is_rss;
    drawing->least_bytes = (int64_t)fmax(fmax(LEAST_SAMPLES * live.rate, LEAST_ROW_BYTES),
                                         LEAST_SHARE * (double)answer->total_bytes);
    drawing->residence = residence_of(profile);
    drawing->hours =
        ((double)profile->time_ns - (double)study->first_ns) / (3600.0 * NS_PER_SECOND);
    if (study->first.is_known && drawing->residence.is_known && drawing->hours > 0)
        for (int place = 0; place < PLACE_COUNT; place++)
            drawing->growth.bytes[place] =
                drawing->residence.bytes[place] - study->first.bytes[place];
}

static void draw_up(struct why_study *study, const struct profile *latest,
                    const struct profile *scanned, size_t column, struct why_answer *answer) {
    struct drawing drawing = {.answer = answer, .profile = latest};
    answer->is_at_peak = profile_fact(latest, FACT_PEAK);
    name_the_service(latest, answer);
    measure_totals(&drawing, study, column);
    caveats_add_warnings_of(&answer->caveats, latest);
    if (scanned)
        caveats_add_warnings_of(&answer->caveats, scanned);
    if (latest->samples.count && count_fact(latest, FACT_SAMPLES_TAKEN, 1))
        caveats_drop_nothing_sampled(&answer->caveats);
    if (is_ending(latest))
        caveats_note(&answer->caveats, ENDING_NOTE);
    add_runtime_notes(&answer->caveats, latest);

    leak_study_drop_ended(study->heap);
    leak_study_drop_ended(study->mappings);
    draw_outside_the_heap(&drawing,
                          study->has_mappings ? leak_study_finish(study->mappings) : NULL);
    bool has_verdicts = study->has_heap && !answer->is_at_peak;
    int64_t unclear_bytes =
        draw_heap(&drawing, has_verdicts ? leak_study_finish(study->heap) : NULL, scanned);
    add_the_rest(&drawing);
    SORT(answer->findings, why_worst_first);
    put_named_pinners_first(&answer->findings);
    find_peak(&drawing);
    sum_up(&drawing, unclear_bytes);
}

void why_study_free(struct why_study *study) {
    leak_study_free(study->heap);
    leak_study_free(study->mappings);
    free(study->run);
    free(study);
}

bool why_study_finish(struct why_study *study, const struct profile *latest,
                      const struct profile *scanned, struct why_answer *answer,
                      struct failure *failure) {
    *answer = (struct why_answer){0};
    size_t column = find_type_or_synonym(latest, KINDS[HEAP_INUSE_SPACE].name);
    bool is_heap = column != NO_TYPE;
    for (size_t sample = 0; is_heap && sample < latest->samples.count; sample++)
        is_heap = profile_values(latest, sample)[column].amount >= 0;
    if (is_heap)
        draw_up(study, latest, scanned, column, answer);
    why_study_free(study);
    return is_heap || fail(failure, "it is not a profile of a live heap; try `heaptally top`");
}

bool find_why(struct why_answer *answer, struct series *series, const struct profile *scanned,
              struct failure *failure) {
    struct why_study *study = why_study_new();
    struct loaded_moment latest = {0}, next;
    struct profile *last_scan = NULL; // of the latest run
    bool is_read;
    while ((is_read = series_next(series, &next, failure)) && next.profile) {
        if (latest.profile != last_scan)
            profile_free(latest.profile);
        latest = next;
        bool is_scan = has_holder_labels(latest.profile);
        if (is_scan || (last_scan && !can_pair(last_scan, latest.profile))) {
            profile_free(last_scan);
            last_scan = is_scan ? latest.profile : NULL;
        }
        why_study_add(study, latest.profile);
    }
    *answer = (struct why_answer){0};
    struct failure cause;
    if (!is_read || !latest.profile) {
        why_study_free(study);
        is_read = false;
    } else {
        series_warn(series, latest.profile);
        warn_of_other_processes(latest.profile, latest.name, 0);
        is_read = why_study_finish(study, latest.profile, scanned ?: last_scan, answer, &cause) ||
                  fail(failure, "%s: %s", latest.name, cause.text);
    }
    if (is_read && !answer->program)
        answer->program = strdup(latest.name);
    if (latest.profile != last_scan)
        profile_free(latest.profile);
    profile_free(last_scan);
    return is_read;
}

void find_why_unprofiled(struct why_answer *answer, const struct kernel_account *account,
                         const char *next_step) {
    *answer = (struct why_answer){
        .program = strdup(account->program),
        .pid = account->pid,
        .process_count = account->process_count,
        .total_bytes = account->anonymous_bytes + account->file_bytes + account->shared_bytes,
        .total_is_rss = true,
        .bytes_per_hour = account->bytes_per_hour,
        .summary = strdup("No verdict: its heap cannot be read, so this is only what the kernel "
                          "knows."),
    };
    why_add_phrase(answer, WHY_UNSEEN, account->anonymous_bytes,
                   strdup("its heap, data and stacks"), next_step)
        ->bytes_per_hour = account->bytes_per_hour;
    if (account->shared_bytes)
        why_add_phrase(answer, WHY_UNSEEN, account->shared_bytes, strdup("shared memory"), NULL);
    why_add_phrase(answer, WHY_OTHER, account->file_bytes, strdup("code and mapped files"), NULL);
}

void why_answer_warn(struct why_answer *answer, const char *warning) {
    caveats_warn(&answer->caveats, warning);
    if (answer->summary && strcmp(answer->summary, NO_TROUBLE) == 0) {
        free(answer->summary);
        answer->summary = strdup(NO_TROUBLE_SEEN);
    }
}

void why_answer_end(struct why_answer *answer) {
    why_end_rows(&answer->findings);
    free(answer->program);
    free(answer->summary);
    free(answer->peak.name);
    free(answer->peak.place);
    caveats_end(&answer->caveats);
}
