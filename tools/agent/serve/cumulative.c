#include "tools/agent/serve/cumulative.h"

#include "tools/agent/trim.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

// A row that has been shown stays for good, and a store takes only so many, of so many bytes. So as
// they fill up, new rows must earn their place. The rest is left for rows of which only what is
// live is shown.
#define ROOM_FOR_LABELS 8000     // past this, new labels count as their stack
#define ROOM_FOR_ANY_STACK 12000 // past this, light stacks count as FRAME_OTHER
#define ROOM_FOR_HEAVY_STACKS 14000
_Static_assert(ROOM_FOR_HEAVY_STACKS < STORE_MAX_SAMPLES, "a store takes them all");
// A heavy stack has this share of all that was allocated, so that as many fit as can be heavy at
// once.
#define HEAVY_SHARE (1.0 / (double)(ROOM_FOR_HEAVY_STACKS - ROOM_FOR_ANY_STACK))

// The row with no labels but the one that tells the programs of a service apart.
static struct profile_sample bare_sample(const struct profile *profile,
                                         struct profile_sample sample) {
    profile_text program = profile_find_string(profile, LABEL_PROGRAM);
    struct profile_span labels = sample.labels;
    sample.labels.count = 0;
    for (uint32_t i = labels.first; i < labels.first + labels.count; i++)
        if (profile->labels.items[i].key == program)
            sample.labels = (struct profile_span){i, 1};
    return sample;
}

static size_t count_text_labels(const struct profile *profile, struct profile_sample sample) {
    size_t count = 0;
    for (uint32_t i = 0; i < sample.labels.count; i++)
        count += profile->labels.items[sample.labels.first + i].text != 0;
    return count;
}

static struct row_state *state_of(struct cumulative *cumulative, uint32_t sample) {
    if (sample >= cumulative->states.count)
        ARRAY_EXTEND(cumulative->states, sample + 1 - cumulative->states.count);
    return &cumulative->states.items[sample];
}

// Both of a store's limits as one: the same share of its bytes counts as of its rows.
static uint64_t room_taken(const struct cumulative *cumulative) {
    uint64_t by_bytes = cumulative->sizes.bytes * STORE_MAX_SAMPLES / STORE_MAX_BYTES;
    return by_bytes > cumulative->shown_count ? by_bytes : cumulative->shown_count;
}

static bool has_room_for_labels(struct cumulative *cumulative, struct site_key key) {
    if (room_taken(cumulative) < ROOM_FOR_LABELS)
        key_table_add(&cumulative->labelled, &key, sizeof key);
    return key_table_find(&cumulative->labelled, &key, sizeof key) != KEY_NONE;
}

static bool has_room_for_stack(const struct cumulative *cumulative, struct row_state *state,
                               int64_t bytes) {
    if (state->is_shown || room_taken(cumulative) < ROOM_FOR_ANY_STACK)
        return true;
    state->hidden_bytes += bytes;
    return room_taken(cumulative) < ROOM_FOR_HEAVY_STACKS &&
           (double)state->hidden_bytes >= HEAVY_SHARE * cumulative->allocated_bytes;
}

static void add_increase(struct cumulative *cumulative, const struct profile *profile,
                         struct site row) {
    struct profile_sample bare = bare_sample(profile, row.sample);
    uint32_t stack = copier_sample(&cumulative->rows, &bare);
    struct row_state *state = state_of(cumulative, stack);
    if (count_text_labels(profile, row.sample) == bare.labels.count ||
        !has_room_for_labels(cumulative, (struct site_key){stack, row.totals.key.labels}))
        row.sample = has_room_for_stack(cumulative, state, row.totals.amounts[HEAP_ALLOC_SPACE])
                         ? bare
                         : (struct profile_sample){0};
    row.totals.amounts[HEAP_INUSE_OBJECTS] = row.totals.amounts[HEAP_INUSE_SPACE] = 0;
    uint32_t sample = site_add_to(&cumulative->rows, &row);
    state = state_of(cumulative, sample);
    if (state->is_shown)
        return;
    state->is_shown = true;
    cumulative->shown_count++;
    row_sizes_add(&cumulative->sizes, cumulative->rows.copy, sample);
}

static int most_allocated_first(const void *left, const void *right) {
    int64_t a = ((const struct site *)left)->totals.amounts[HEAP_ALLOC_SPACE];
    int64_t b = ((const struct site *)right)->totals.amounts[HEAP_ALLOC_SPACE];
    return (a < b) - (a > b) ?: compare_site_keys(left, right);
}

static void add_increases(struct cumulative *cumulative, struct sites *increases) {
    cumulative->allocated_bytes += (double)sites_total(increases, HEAP_ALLOC_SPACE);
    qsort(increases->rows.items, increases->rows.count, sizeof(struct site), most_allocated_first);
    copier_set_source(&cumulative->rows, increases->profile);
    ARRAY_EACH (row, increases->rows)
        if (row->totals.amounts[HEAP_ALLOC_SPACE] || row->totals.amounts[HEAP_ALLOC_OBJECTS])
            add_increase(cumulative, increases->profile, *row);
}

static struct last_reading *reading_of(struct cumulative *cumulative, uint64_t run,
                                       const struct profile *profile, enum lineage lineage) {
    struct last_reading first = {.run = run,
                                 .heap_started_ns = count_fact(profile, FACT_STARTED, 0),
                                 .counts_inherited = lineage == MAY_BE_ELDEST};
    ARRAY_EACH (known, cumulative->readings) {
        if (known->run == run)
            return known;
        first.counts_inherited &= known->heap_started_ns != first.heap_started_ns;
    }
    struct last_reading *added = APPEND(cumulative->readings);
    *added = first;
    return added;
}

void cumulative_take_in(struct cumulative *cumulative, uint64_t run, struct profile *profile,
                        enum lineage lineage) {
    if (!cumulative->rows.copy)
        cumulative->rows =
            (struct copier){heap_profile_like(NULL), .rules.labels = KEEP_TEXT_LABELS};
    struct last_reading *last = reading_of(cumulative, run, profile, lineage);
    if (!last->counts_inherited)
        forget_inherited(profile, FORGET_TOTALS);
    struct sites sites = {0};
    baseline totals = {0};
    sites_gather(&sites, profile);
    sites_remember(&sites, &totals);
    sites_subtract_allocated(&sites, &last->totals);
    add_increases(cumulative, &sites);
    free(sites.rows.items);
    int64_t dropped = count_fact(profile, FACT_SAMPLES_DROPPED, 0);
    if (dropped > last->dropped_samples)
        cumulative->dropped_samples += dropped - last->dropped_samples;
    free(last->totals.items);
    last->totals = totals;
    last->dropped_samples = dropped;
}

void cumulative_retire(struct cumulative *cumulative, uint64_t run) {
    ARRAY_EACH (reading, cumulative->readings) {
        if (reading->run != run)
            continue;
        free(reading->totals.items);
        reading->totals = (baseline){0};
        reading->has_ended = true;
    }
}

// Not before all that run have been taken in: a child must still find that its parent was counted.
static void forget_ended(struct cumulative *cumulative) {
    size_t kept = 0;
    ARRAY_EACH (reading, cumulative->readings)
        if (!reading->has_ended)
            cumulative->readings.items[kept++] = *reading;
    cumulative->readings.count = kept;
}

// The totals come first, so that each module keeps the addresses under which it was first shown.
static void copy_totals(const struct cumulative *cumulative, struct copier *copier) {
    const struct profile *totals = cumulative->rows.copy;
    copier_set_source(copier, totals);
    for (size_t sample = 0; sample < cumulative->states.count; sample++) {
        struct site row = {.sample = totals->samples.items[sample]};
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            row.totals.amounts[type] = profile_values(totals, sample)[type].amount;
        if (cumulative->states.items[sample].is_shown)
            site_add_to(copier, &row);
    }
}

struct profile *cumulative_show(struct cumulative *cumulative, struct profile *reading) {
    struct copier copier = {heap_profile_like(reading), .rules.labels = KEEP_TEXT_LABELS};
    struct sites live;
    sites_gather(&live, reading);
    profile_add_fact(copier.copy, "#" FACT_DROPPED_EVER, "%" PRId64, cumulative->dropped_samples);
    copy_totals(cumulative, &copier);
    forget_ended(cumulative);
    copier_set_source(&copier, reading);
    ARRAY_EACH (row, live.rows) {
        row->totals.amounts[HEAP_ALLOC_OBJECTS] = row->totals.amounts[HEAP_ALLOC_SPACE] = 0;
        if (row->totals.amounts[HEAP_INUSE_OBJECTS] || row->totals.amounts[HEAP_INUSE_SPACE])
            site_add_to(&copier, row);
    }
    sites_end(&live);
    copier_end(&copier);
    return copier.copy;
}

void cumulative_end(struct cumulative *cumulative) {
    ARRAY_EACH (reading, cumulative->readings)
        free(reading->totals.items);
    free(cumulative->readings.items);
    free(cumulative->states.items);
    row_sizes_end(&cumulative->sizes);
    key_table_end(&cumulative->labelled);
    copier_end(&cumulative->rows);
    profile_free(cumulative->rows.copy);
    *cumulative = (struct cumulative){0};
}
