// Draws up the account. Each finding takes its bytes out of the total, and what is left is "other".
#include "dump/base/clock.h"
#include "tools/analysis/answers/why_parts.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/analysis/stats/peak.h"
#include "tools/analysis/stats/runtime_notes.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"

#include <math.h>
#include <sys/param.h>

// A row gets a line if it has this share of the total, and this many samples' worth of bytes.
#define LEAST_SHARE 0.01
#define LEAST_SAMPLES 4
#define LEAST_ROW_BYTES ((int64_t)MIB)
#define UNJUDGED_FACTOR 2.5 // a row with no verdict and no suspicion needs this much more
// Memory outside live objects is worth a finding from this share on, and from NOTABLE_BYTES.
#define NOTABLE_SHARE 0.2
// What only may be a trouble ranks with a sure one of this share of its size.
#define SUSPICION_WEIGHT 0.25
// A row that pins less of the free space than this may be a dense table that has some bad luck.
#define LEAST_PINNED_SHARE 0.1
// The account's own errors are about this large.
#define LEAST_GROWTH_BYTES ((double)MIB)
#define LEAST_HEAP_GROWTH_BYTES (256.0 * KIB) // which jemalloc counts
// So that the answer fits a screen.
enum { MOST_TROUBLES = 4, MOST_ROWS = 6, MOST_PINNERS = 2 };

#define NO_TROUBLE "No trouble found."
#define NO_TROUBLE_SEEN "No trouble shows in the part that could be read."

struct why_study {
    struct leak_study *heap, *mappings;
    bool has_heap, has_mappings;
    struct residence first; // of the latest run
    int64_t first_ns;
    char *run;
};

struct drawing {
    struct why_answer *answer;
    const struct profile *profile;
    struct memory_account account; // zeroed if there is none
    struct residence residence, growth;
    double hours; // over which that growth came
    int64_t least_bytes;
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

static int64_t line_bytes(const struct drawing *drawing, const char *key) {
    for (size_t i = 0; i < drawing->account.line_count; i++)
        if (strcmp(drawing->account.lines[i].key, key) == 0)
            return drawing->account.lines[i].bytes;
    return 0;
}

static int64_t bytes_in(const why_finding_list *findings) {
    int64_t bytes = 0;
    ARRAY_EACH (finding, *findings)
        bytes += finding->bytes;
    return bytes;
}

static int64_t unplaced_bytes(const struct drawing *drawing) {
    return drawing->answer->total_bytes - bytes_in(&drawing->answer->findings);
}

static bool is_notable(const struct drawing *drawing, int64_t bytes) {
    return bytes >= NOTABLE_BYTES &&
           (double)bytes >= NOTABLE_SHARE * (double)drawing->answer->total_bytes;
}

// Takes the phrase over.
static struct why_finding *add_phrase(struct why_answer *answer, enum why_kind kind, int64_t bytes,
                                      char *phrase, const char *advice) {
    struct why_finding *finding = APPEND(answer->findings);
    *finding = (struct why_finding){.kind = kind,
                                    .bytes = bytes,
                                    .name = phrase,
                                    .place = strdup(phrase),
                                    .advice = advice ? strdup(advice) : NULL};
    return finding;
}

// Moves it into the answer.
static struct why_finding *add_row(struct why_answer *answer, struct why_finding *row) {
    struct why_finding *finding = APPEND(answer->findings);
    *finding = *row;
    *row = (struct why_finding){0};
    return finding;
}

static void set_advice(struct why_finding *finding, char *advice) {
    free(finding->advice);
    finding->advice = advice;
}

static void end_rows(why_finding_list *rows) {
    ARRAY_EACH (row, *rows)
        why_finding_end(row);
    free(rows->items);
}

// Whether RSS grows, and mostly in this place.
static bool grows_in(const struct drawing *drawing, enum place place) {
    double total = 0, here = drawing->growth.bytes[place];
    for (int each = 0; each < PLACE_COUNT; each++)
        total += drawing->growth.bytes[each];
    return MIN(here, total) >= LEAST_GROWTH_BYTES && here >= total / 2;
}

static why_finding_list rows_of(const struct drawing *drawing, const char *type,
                                const struct leak_report *verdicts, const struct profile *scanned) {
    why_finding_list rows = {0};
    double growth = drawing->growth.bytes[PLACE_LIVE];
    double pace = growth >= LEAST_HEAP_GROWTH_BYTES ? growth / drawing->hours : 0;
    why_find_rows(&(struct row_question){drawing->profile, type, verdicts, scanned,
                                         drawing->least_bytes, pace, .member = -1},
                  &rows);
    return rows;
}

static void add_fragmentation(struct drawing *drawing) {
    int64_t all = line_bytes(drawing, "slab_free"), left = all;
    if (!is_notable(drawing, all))
        return;
    why_finding_list rows = rows_of(drawing, TYPE_PINNED_SPACE, NULL, NULL);
    const char *unexplained = NULL;
    size_t count = 0;
    ARRAY_EACH (row, rows) {
        if (strncmp(row->name, FRAME_UNEXPLAINED, strlen(FRAME_UNEXPLAINED)) == 0) {
            unexplained = unexplained ?: row->name;
        } else if (count++ < MOST_PINNERS &&
                   (double)row->bytes >= LEAST_PINNED_SHARE * (double)all) {
            struct why_finding *finding = add_row(drawing->answer, row);
            finding->kind = WHY_FRAGMENTED;
            left -= finding->bytes = MIN(finding->bytes, left);
            set_advice(finding,
                       strdup("Its objects outlive their neighbours, and keep these nearly "
                              "empty pages in use. Allocate them apart from short-lived "
                              "ones, or copy them once those are gone."));
        }
    }
    if (left == all || left >= NOTABLE_BYTES)
        add_phrase(drawing->answer, WHY_FRAGMENTED, left,
                   left == all && unexplained ? strdup(unexplained)
                                              : strdup("more free space between live objects"),
                   left == all
                       ? "The few objects that keep these pages in use left too few samples. "
                         "A finer rate, such as `heaptally run --rate 16K`, would name them."
                       : NULL);
    end_rows(&rows);
}

static void add_unseen(struct drawing *drawing, enum place place, int64_t bytes, char *phrase,
                       const char *advice) {
    bool grows = grows_in(drawing, place);
    if (bytes <= 0 || (!grows && !is_notable(drawing, bytes))) {
        free(phrase);
        return;
    }
    struct why_finding *finding = add_phrase(drawing->answer, WHY_UNSEEN, bytes, phrase, advice);
    finding->is_suspicious = grows;
    finding->bytes_per_hour = grows ? drawing->growth.bytes[place] / drawing->hours : 0;
}

// What the program maps for itself: rows that grow, and then the memory that no row looks into.
static void add_mappings(struct drawing *drawing, const struct leak_report *verdicts) {
    why_finding_list rows = rows_of(drawing, TYPE_MAPPED_RESIDENT, verdicts, NULL);
    int64_t anonymous = (int64_t)drawing->residence.bytes[PLACE_ANONYMOUS];
    int64_t room = anonymous + (int64_t)drawing->residence.bytes[PLACE_FILES];
    const char *private_heap = private_heap_advice(drawing->profile), *mapper = NULL;
    size_t count = 0;
    ARRAY_EACH (row, rows) {
        if (*row->name == '[' || row->bytes < drawing->least_bytes || row->bytes > room)
            continue;
        if (row->kind == WHY_GROWING && !private_heap && count++ < MOST_TROUBLES) {
            room -= row->bytes;
            anonymous -= row->bytes;
            drawing->growth.bytes[PLACE_ANONYMOUS] = 0; // it has been seen
            add_row(drawing->answer, row);
        } else if (!mapper && row->bytes >= anonymous / 2 &&
                   line_bytes(drawing, "mappings") >= anonymous / 2) {
            mapper = row->place;
        }
    }
    add_unseen(drawing, PLACE_ANONYMOUS, anonymous,
               mapper && !private_heap ? format_text("memory that %s maps for itself", mapper)
                                       : strdup("memory that never came from malloc"),
               private_heap
                   ?: mapper
                      ? "If that is an allocator, have it use malloc to see what is in there."
                      : "It is static data, or a private allocator's. `heaptally info` has "
                        "the account, and `pmap -x` the addresses.");
    end_rows(&rows);
}

static void add_outside_the_heap(struct drawing *drawing, const struct leak_report *verdicts) {
    const double *bytes = drawing->residence.bytes;
    add_fragmentation(drawing);
    if (is_notable(drawing, line_bytes(drawing, "python_pools")))
        add_phrase(drawing->answer, WHY_FRAGMENTED, line_bytes(drawing, "python_pools"),
                   strdup("free space in Python's pools"),
                   "Small objects that have outlived their neighbours keep it. Build fewer "
                   "temporary ones at once, or build them in a process that ends.");
    add_mappings(drawing, verdicts);
    add_unseen(drawing, PLACE_STACKS, (int64_t)bytes[PLACE_STACKS], strdup("threads' stacks"),
               "Count the threads, and see that each one that ends is joined or detached.");
    bool was_attached = profile_fact(drawing->profile, FACT_ATTACHED);
    add_unseen(
        drawing, PLACE_UNKNOWN, (int64_t)bytes[PLACE_UNKNOWN],
        strdup(was_attached ? "memory from before the attach, or not from malloc"
                            : "memory that no sample shows"),
        profile_fact(drawing->profile, FACT_OWN_MALLOC) && !was_attached
            ? "It is the allocator's free space and padding, or static data. `heaptally run` with "
              "the default --malloc jemalloc tells those apart."
            : "It was allocated while nothing was sampled, or is the allocator's free space. "
              "Start the program with `heaptally run` to see all of it.");
    add_unseen(drawing, PLACE_FILES, line_bytes(drawing, "shared"), strdup("shared memory"),
               "`heaptally top --type mapped_resident` shows who mapped it.");
}

// Samples can come to more than is resident: by chance, or since objects were never touched.
static void fit_rows_to_rss(struct drawing *drawing, why_finding_list *rows) {
    double sampled = (double)bytes_in(rows), room = (double)MAX(unplaced_bytes(drawing), 0);
    double live = fmin(fmax(drawing->residence.bytes[PLACE_LIVE], 0), room);
    if (!drawing->residence.is_known)
        live = room;
    if (sampled <= (live + room) / 2)
        return;
    ARRAY_EACH (row, *rows)
        row->bytes = (int64_t)((double)row->bytes * live / sampled);
    if (!is_notable(drawing, -line_bytes(drawing, "untouched")))
        return;
    char *note = format_text("%s of the live heap was never touched, or is in swap. The rows are "
                             "scaled down to what is resident; `heaptally top` has them whole.",
                             human_bytes((double)-line_bytes(drawing, "untouched")).text);
    caveats_note(&drawing->answer->caveats, note);
    free(note);
}

static double badness(const struct why_finding *finding) {
    return (double)finding->bytes * (why_is_trouble(finding->kind) ? 1
                                     : finding->is_suspicious      ? SUSPICION_WEIGHT
                                                                   : 0);
}

// Free space that nobody is named for comes after what is named, though it may be more.
static int worst_first(const void *left, const void *right) {
    const struct why_finding *a = left, *b = right;
    bool is_a_last = a->kind == WHY_OTHER, is_b_last = b->kind == WHY_OTHER;
    if (is_a_last != is_b_last)
        return is_a_last ? 1 : -1;
    if (badness(a) != badness(b))
        return badness(a) > badness(b) ? -1 : 1;
    return larger_first(a->bytes, b->bytes) ?: strcmp(a->name, b->name);
}

static void mark_pools(struct why_finding *row) {
    if (strcmp(row->name, NAME_GLIB_POOLS) != 0)
        return;
    int64_t bytes = row->bytes;
    const char *type = row->type;
    why_finding_end(row); // its callers and holder are those of the blocks' first users
    *row = (struct why_finding){WHY_UNSEEN, .bytes = bytes, .name = strdup(NAME_GLIB_POOLS),
                                .type = type, .place = strdup(NAME_GLIB_POOLS)};
    set_advice(row, strdup("GLib hands this out again, to callers that are not seen. Start the "
                           "program with G_SLICE=always-malloc, as `heaptally run` does."));
}

// Rows too small for a line of their own, by kind. Together they may still be a trouble.
static void add_smaller_rows(struct drawing *drawing, const why_finding_list *rows) {
    struct why_finding sums[WHY_KIND_COUNT] = {0};
    size_t counts[WHY_KIND_COUNT] = {0};
    ARRAY_EACH (row, *rows) {
        if (!row->name)
            continue;
        sums[row->kind].bytes += row->bytes;
        sums[row->kind].bytes_per_hour += row->bytes_per_hour;
        sums[row->kind].name = sums[row->kind].name ?: row->name;
        counts[row->kind]++;
    }
    for (enum why_kind kind = 0; kind < WHY_OTHER; kind++) {
        if (why_is_trouble(kind) && counts[kind] > 1 &&
            sums[kind].bytes >= 2 * drawing->least_bytes) {
            add_phrase(drawing->answer, kind, sums[kind].bytes,
                       format_text("%zu smaller rows, such as %s", counts[kind], sums[kind].name),
                       kind == WHY_LOST ? "`heaptally holders` lists them."
                                        : "`heaptally leaks` lists them.")
                ->bytes_per_hour = sums[kind].bytes_per_hour;
            continue;
        }
        sums[WHY_OTHER].bytes += sums[kind].bytes;
        counts[WHY_OTHER] += counts[kind];
        if (kind != WHY_LOST || !counts[kind])
            continue;
        char *note = format_text("A little is lost too: about %s, most in %s.",
                                 human_bytes((double)sums[kind].bytes).text, sums[kind].name);
        caveats_note(&drawing->answer->caveats, note);
        free(note);
    }
    if (sums[WHY_OTHER].bytes > 0)
        add_phrase(drawing->answer, WHY_OTHER, sums[WHY_OTHER].bytes,
                   format_text("the rest of the heap, in %zu small row%s", counts[WHY_OTHER],
                               counts[WHY_OTHER] == 1 ? "" : "s"),
                   NULL);
}

// Returns how much of the heap has no verdict.
static int64_t add_heap(struct drawing *drawing, const struct leak_report *verdicts,
                        const struct profile *scanned) {
    why_finding_list rows = rows_of(drawing, KINDS[HEAP_INUSE_SPACE].name, verdicts, scanned);
    // Whether a row is more than noise goes by its samples, whatever it is scaled to.
    ARRAY_EACH (row, rows) {
        bool is_unjudged = verdicts && row->kind == WHY_UNCLEAR && !row->is_suspicious;
        if ((double)row->bytes < (double)drawing->least_bytes * (is_unjudged ? UNJUDGED_FACTOR : 1))
            row->type = NULL;
        mark_pools(row);
    }
    fit_rows_to_rss(drawing, &rows);
    SORT(rows, worst_first);
    int64_t unclear_bytes = 0;
    size_t count = drawing->answer->findings.count, trouble_count = 0;
    ARRAY_EACH (row, rows) {
        unclear_bytes += row->kind == WHY_UNCLEAR ? row->bytes : 0;
        if (!row->type || count >= MOST_ROWS ||
            (why_is_trouble(row->kind) && trouble_count++ >= MOST_TROUBLES))
            continue;
        // Only the first row that lacks evidence says so.
        if (row->kind == WHY_UNCLEAR && count)
            set_advice(row, row->is_suspicious && !trouble_count && row->advice
                                ? strdup(row->advice)
                                : NULL);
        add_row(drawing->answer, row);
        count++;
    }
    add_smaller_rows(drawing, &rows);
    end_rows(&rows);
    return unclear_bytes;
}

static void add_the_rest(struct drawing *drawing) {
    struct why_answer *answer = drawing->answer;
    const struct {
        int64_t bytes;
        const char *phrase;
    } large[] = {
        {count_fact(drawing->profile, FACT_MEMORY_INHERITED, 0),
         "heap that forked processes share, counted again in each one's RSS"},
        {line_bytes(drawing, "files"), "code and mapped files"},
        {line_bytes(drawing, "unreturned"), "free pages that the allocator has yet to return"},
        {line_bytes(drawing, "rounding"), "padding, from rounding objects up to their size class"},
    };
    bool has_files = false;
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        int64_t bytes = MIN(large[i].bytes, unplaced_bytes(drawing));
        if (is_notable(drawing, bytes))
            add_phrase(answer, WHY_OTHER, bytes, strdup(large[i].phrase), NULL);
        has_files |= i == 1 && is_notable(drawing, bytes);
    }
    int64_t rest = unplaced_bytes(drawing);
    if (rest > 0 && drawing->account.line_count)
        add_phrase(answer, WHY_OTHER, rest,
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
    else if (has_suspect || is_notable(drawing, unclear_bytes))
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
    end_rows(&rows);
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
    add_outside_the_heap(&drawing, study->has_mappings ? leak_study_finish(study->mappings) : NULL);
    bool has_verdicts = study->has_heap && !answer->is_at_peak;
    int64_t unclear_bytes =
        add_heap(&drawing, has_verdicts ? leak_study_finish(study->heap) : NULL, scanned);
    add_the_rest(&drawing);
    SORT(answer->findings, worst_first);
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
    add_phrase(answer, WHY_UNSEEN, account->anonymous_bytes, strdup("its heap, data and stacks"),
               next_step)
        ->bytes_per_hour = account->bytes_per_hour;
    if (account->shared_bytes)
        add_phrase(answer, WHY_UNSEEN, account->shared_bytes, strdup("shared memory"), NULL);
    add_phrase(answer, WHY_OTHER, account->file_bytes, strdup("code and mapped files"), NULL);
}

void why_answer_warn(struct why_answer *answer, const char *warning) {
    caveats_warn(&answer->caveats, warning);
    if (answer->summary && strcmp(answer->summary, NO_TROUBLE) == 0) {
        free(answer->summary);
        answer->summary = strdup(NO_TROUBLE_SEEN);
    }
}

void why_answer_end(struct why_answer *answer) {
    end_rows(&answer->findings);
    free(answer->program);
    free(answer->summary);
    free(answer->peak.name);
    free(answer->peak.place);
    caveats_end(&answer->caveats);
}
