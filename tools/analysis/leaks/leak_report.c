// Judges each row of a study: in each process, as a whole and stack by stack.
#include "dump/base/units.h"
#include "tools/analysis/leaks/leak_study.h"
#include "tools/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NS_PER_HOUR (3600.0 * NS_PER_SECOND)
#define UNUSED_DUMP UINT32_MAX

// A stack that is only suspicious gives its verdict to the row if it holds this share of the row.
// Among many small stacks, some are suspicious by chance.
#define NOTABLE_STACK_SHARE 0.05
// The sum of the leaking stacks' paces replaces the row's own if it is this many times larger,
// which is more than their noise. Other stacks then hid some of the growth by shrinking.
#define HIDDEN_GROWTH_FACTOR 1.5

#define FAINT_SAMPLES 2.5 // two, allowing for weights above the rate

// The times of one process's dumps, in order.
struct schedule {
    double *times_ns;
    struct whole_heap *heaps;
    size_t count;
    size_t births_used; // rows and stacks are judged in the order of the sorted births
};

struct judge {
    struct leak_study *study;
    struct schedule *schedules; // for each process
    double *times_ns;           // what the schedules point into
    struct whole_heap *heaps;   // likewise
    uint32_t *places;           // for each dump, its place in its schedule
    struct level *levels;       // room for the history being judged
    struct birth *births;
    struct outcome *outcomes; // room for one row's, in each process
};

// The study's records of one stack, or of one row in one process, or of one row.
struct records {
    const struct study_level *levels, *end;
};

struct outcome {
    struct finding finding;
    double live_bytes;
    uint32_t dump;  // the number of the profile that has the process's last dump
    uint64_t stack; // 0 unless the finding is about only some of the row's stacks
};

static int dump_order(const void *left, const void *right, void *study) {
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const struct study_dump *dumps = ((struct leak_study *)study)->dumps.items;
    if (dumps[first].process != dumps[second].process)
        return dumps[first].process < dumps[second].process ? -1 : 1;
    if (dumps[first].time_ns != dumps[second].time_ns)
        return dumps[first].time_ns < dumps[second].time_ns ? -1 : 1;
    return first > second ? -1 : 1; // of two copies, the later one's births were kept
}

// Puts each process's dumps in order of time, and sets aside any that repeat a moment.
static void schedule_dumps(struct judge *judge, uint32_t *order) {
    struct leak_study *study = judge->study;
    for (uint32_t i = 0; i < study->dumps.count; i++)
        order[i] = i;
    qsort_r(order, study->dumps.count, sizeof *order, dump_order, study);
    double origin_ns = 0;
    for (size_t i = 0; i < study->dumps.count; i++) {
        const struct study_dump *dump = &study->dumps.items[order[i]];
        struct schedule *schedule = &judge->schedules[dump->process];
        if (schedule->count == 0) {
            schedule->times_ns = &judge->times_ns[i];
            schedule->heaps = &judge->heaps[i];
            origin_ns = study->processes.items[dump->process].has_births ? 0 : dump->time_ns;
        }
        double at_ns = dump->time_ns - origin_ns;
        judge->places[order[i]] = UNUSED_DUMP;
        if (schedule->count == 0 || at_ns > schedule->times_ns[schedule->count - 1]) {
            judge->places[order[i]] = schedule->count;
            schedule->heaps[schedule->count] = dump->heap;
            schedule->times_ns[schedule->count++] = at_ns;
            study->report.dump_count++;
        }
    }
}

static int birth_order(const void *left, const void *right) {
    const struct birth *a = left, *b = right;
    return (a->at_ns > b->at_ns) - (a->at_ns < b->at_ns);
}

// Copies the births of these records, which are of one process, and returns how many.
static size_t gather_births(struct judge *judge, struct records records) {
    uint32_t number = records.levels->key.process;
    const struct study_process *process = &judge->study->processes.items[number];
    size_t *used = &judge->schedules[number].births_used, count = 0;
    while (*used < process->births.count &&
           study_key_order(&process->births.items[*used], records.levels) < 0)
        ++*used;
    for (size_t i = *used; i < process->births.count; i++) {
        if (study_key_order(&process->births.items[i], records.end - 1) > 0)
            break;
        judge->births[count++] = process->births.items[i].birth;
    }
    qsort(judge->births, count, sizeof *judge->births, birth_order);
    return count;
}

static struct finding finding_of(const struct history *history) {
    return finding_from_series(history, finding_from_births(history));
}

static struct finding finding_without_births(struct history history, struct level *levels) {
    for (size_t i = history.level_count; i-- > 0;)
        levels[i].at_ns -= levels[0].at_ns;
    history.has_births = false;
    history.birth_count = 0;
    struct finding finding = finding_of(&history);
    if (finding.pattern == PATTERN_NO_BIRTHS)
        finding.pattern = PATTERN_MAY_BE_FILLING;
    return finding;
}

static struct outcome judge_records(struct judge *judge, struct records records, double alarms) {
    const struct study_process *process =
        &judge->study->processes.items[records.levels->key.process];
    const struct schedule *schedule = &judge->schedules[records.levels->key.process];
    for (size_t i = 0; i < schedule->count; i++)
        judge->levels[i] = (struct level){.at_ns = schedule->times_ns[i]};
    for (const struct study_level *record = records.levels; record < records.end; record++)
        if (judge->places[record->dump] != UNUSED_DUMP)
            level_add(&judge->levels[judge->places[record->dump]], &record->level);
    struct history history = {
        .levels = judge->levels,
        .level_count = schedule->count,
        .births = judge->births,
        .birth_count = gather_births(judge, records),
        .has_births = process->has_births,
        .has_allocated = process->has_allocated,
        .misses_allocations = process->misses_allocations,
        .is_ending = process->is_ending,
        .latest_birth_ns = process->latest_birth_ns,
        .rate_bytes = process->rate_bytes,
        .false_alarms = alarms,
    };
    struct finding finding = finding_of(&history);
    if (process->grows_in_place && finding_verdict(finding) != VERDICT_LEAK)
        finding = finding_without_births(history, judge->levels);
    if (process->was_attached && finding_verdict(finding) == VERDICT_LEAK &&
        !grows_beyond_turnover(&history, schedule->heaps))
        finding.pattern = PATTERN_MAYBE_REPLACING;
    return (struct outcome){.finding = finding,
                            .live_bytes = last_level(&history)->bytes,
                            .dump = judge->study->dumps.items[process->last_dump].source};
}

enum grouping { BY_ROW, BY_PROCESS, BY_STACK };

// Takes the first group off `rest`. It is empty when none is left.
static struct records take(struct records *rest, enum grouping grouping) {
    struct records group = {rest->levels, rest->levels};
    while (group.end < rest->end && group.end->key.row == group.levels->key.row &&
           (grouping < BY_PROCESS || group.end->key.process == group.levels->key.process) &&
           (grouping < BY_STACK || group.end->key.stack == group.levels->key.stack))
        group.end++;
    rest->levels = group.end;
    return group;
}

static size_t count_groups(struct records rest, enum grouping grouping) {
    size_t count = 0;
    for (; rest.levels < rest.end; count++)
        take(&rest, grouping);
    return count;
}

static bool is_worse(struct finding a, struct finding b) {
    if (finding_verdict(a) != finding_verdict(b))
        return finding_verdict(a) < finding_verdict(b);
    return a.bytes_per_ns > b.bytes_per_ns;
}

// A leak may be spread thinly over many stacks, or be one stack beside a much larger cache.
static struct outcome judge_process(struct judge *judge, struct records records, double alarms) {
    size_t stack_count = count_groups(records, BY_STACK);
    struct outcome whole = judge_records(judge, records, alarms);
    struct finding worst = {.pattern = PATTERN_NOTHING_LIVE};
    uint64_t worst_stack = 0;
    double leaked_per_ns = 0;
    while (stack_count > 1 && records.levels < records.end) {
        struct records stack = take(&records, BY_STACK);
        if (stack.levels->key.stack == STACK_DEAD)
            continue;
        struct outcome part = judge_records(judge, stack, alarms / stack_count);
        bool leaks = finding_verdict(part.finding) == VERDICT_LEAK;
        bool matters = finding_is_suspicious(part.finding) &&
                       part.live_bytes >= NOTABLE_STACK_SHARE * whole.live_bytes;
        leaked_per_ns += leaks ? part.finding.bytes_per_ns : 0;
        if ((leaks || matters) && is_worse(part.finding, worst)) {
            worst = part.finding;
            worst_stack = stack.levels->key.stack;
        }
    }
    if (finding_verdict(worst) < finding_verdict(whole.finding))
        whole = (struct outcome){worst, whole.live_bytes, whole.dump, worst_stack};
    if (leaked_per_ns > HIDDEN_GROWTH_FACTOR * whole.finding.bytes_per_ns ||
        (leaked_per_ns > 0 && whole.stack))
        whole.finding.bytes_per_ns = leaked_per_ns;
    return whole;
}

// Which of two processes gives a row its verdict: the more suspicious, or else the one that holds
// more. So a lack of evidence in an idle process does not outweigh the evidence in a busy one.
static bool speaks_for_row(struct outcome outcome, struct outcome other) {
    bool is_suspicious = finding_is_suspicious(outcome.finding);
    if (is_suspicious != finding_is_suspicious(other.finding))
        return is_suspicious;
    return is_suspicious ? is_worse(outcome.finding, other.finding)
                         : outcome.live_bytes > other.live_bytes;
}

// Each further stack or process is another chance of a false alarm, so they share one allowance.
static void judge_row(struct judge *judge, struct records records, struct leak_row *row) {
    size_t process_count = count_groups(records, BY_PROCESS), verdicts[VERDICT_STEADY + 1] = {0};
    struct outcome worst = {0};
    double rate_bytes = judge->study->processes.items[records.levels->key.process].rate_bytes;
    row->name = string_table_get(&judge->study->names, records.levels->key.row);
    for (size_t i = 0; i < process_count; i++) {
        struct outcome outcome =
            judge_process(judge, take(&records, BY_PROCESS), LEAK_FALSE_ALARMS / process_count);
        if (strcmp(row->name, NAME_GLIB_POOLS) == 0)
            outcome =
                (struct outcome){{.pattern = PATTERN_POOL}, outcome.live_bytes, outcome.dump, 0};
        judge->outcomes[i] = outcome;
        verdicts[finding_verdict(outcome.finding)]++;
        if (i == 0 || speaks_for_row(outcome, worst))
            worst = outcome;
    }
    row->verdict = finding_verdict(worst.finding);
    row->is_suspicious = finding_is_suspicious(worst.finding);
    // A service's profile counts inherited memory once, so the processes that are in it add up.
    for (const struct outcome *each = judge->outcomes; each < judge->outcomes + process_count;
         each++) {
        if (each->dump != worst.dump)
            continue;
        row->live_bytes += each->live_bytes;
        if (finding_verdict(each->finding) == row->verdict)
            row->bytes_per_hour += each->finding.bytes_per_ns * NS_PER_HOUR;
    }
    row->may_be_buffer = worst.finding.pattern == PATTERN_MAYBE_BUFFER;
    row->is_faint = row->verdict == VERDICT_UNCLEAR && !row->is_suspicious &&
                    row->live_bytes <= FAINT_SAMPLES * rate_bytes;
    row->dump = worst.dump;
    row->stack = worst.stack;

    char sentence[200], processes[64] = "";
    finding_reason(worst.finding, sentence, sizeof sentence);
    if (process_count > 1)
        snprintf(processes, sizeof processes, "; so in %zu of %zu processes",
                 verdicts[row->verdict], process_count);
    snprintf(row->reason, sizeof row->reason, "%s%s%s.", sentence,
             worst.stack ? "; this is true of only part of the row" : "", processes);
}

static int row_order(const void *left, const void *right) {
    const struct leak_row *a = left, *b = right;
    if (a->is_suspicious != b->is_suspicious)
        return a->is_suspicious ? -1 : 1;
    if (a->is_suspicious && a->verdict != b->verdict)
        return a->verdict < b->verdict ? -1 : 1;
    if (a->is_suspicious && a->bytes_per_hour != b->bytes_per_hour)
        return a->bytes_per_hour > b->bytes_per_hour ? -1 : 1;
    if (a->live_bytes != b->live_bytes)
        return a->live_bytes > b->live_bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void judge_rows(struct judge *judge) {
    struct leak_study *study = judge->study;
    if (study->levels.count == 0)
        return;
    qsort(study->levels.items, study->levels.count, sizeof *study->levels.items, study_key_order);
    ARRAY_EACH (process, study->processes)
        SORT(process->births, study_key_order);
    struct records rest = {study->levels.items, study->levels.items + study->levels.count};
    while (rest.levels < rest.end) {
        struct leak_row *row = APPEND(study->report.rows);
        judge_row(judge, take(&rest, BY_ROW), row);
    }
    qsort(study->report.rows.items, study->report.rows.count, sizeof(struct leak_row), row_order);
}

static void add_notes(const struct judge *judge) {
    struct leak_study *study = judge->study;
    bool has_single = false, has_unpaired = false;
    for (size_t i = 0; i < study->processes.count; i++) {
        bool has_births = study->processes.items[i].has_births;
        has_single |= has_births && judge->schedules[i].count == 1;
        has_unpaired |= !study->processes.items[i].run && judge->schedules[i].count > 1;
    }
    const char *notes[] = {
        has_single ? "In one dump, a cache that is still filling, or whose entries live as long as "
                     "the process has, looks like a leak, and a growing buffer or backlog does "
                     "not. A series of dumps tells them apart."
                   : NULL,
        has_unpaired ? "Dumps without birth times were taken to be of one process." : NULL,
        study->processes.count < 2 ? NULL
        : study->has_service ? "Each process was judged by itself. A row has the worst verdict, "
                               "and the sum of their bytes."
                             : "Each process was judged by itself. A row shows the one in which it "
                               "is worst, and --all "
                               "shows their sum.",
        // A service's moments repeat the dump of a process that has written no newer one.
        study->report.dump_count < study->dumps.count && !study->has_service
            ? "Dumps with the same time as another were left out."
            : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i])
            *APPEND(study->report.notes) = notes[i];
}

const struct leak_report *leak_study_finish(struct leak_study *study) {
    size_t dump_room = study->dumps.count + 1, birth_room = 1;
    ARRAY_EACH (process, study->processes)
        birth_room = process->births.count > birth_room ? process->births.count : birth_room;
    uint32_t *order = calloc(dump_room, sizeof *order);
    struct judge judge = {
        .study = study,
        .schedules = calloc(dump_room, sizeof *judge.schedules),
        .times_ns = calloc(dump_room, sizeof *judge.times_ns),
        .heaps = calloc(dump_room, sizeof *judge.heaps),
        .places = calloc(dump_room, sizeof *judge.places),
        .levels = calloc(dump_room, sizeof *judge.levels),
        .births = calloc(birth_room, sizeof *judge.births),
        .outcomes = calloc(dump_room, sizeof *judge.outcomes),
    };
    study->report.process_count = study->processes.count;
    schedule_dumps(&judge, order);
    judge_rows(&judge);
    add_notes(&judge);
    free(order);
    free(judge.schedules);
    free(judge.times_ns);
    free(judge.heaps);
    free(judge.places);
    free(judge.levels);
    free(judge.births);
    free(judge.outcomes);
    return &study->report;
}
