#include "tools/serve/cumulative.h"

#include "dump/base/label_list.h"

#include <stdio.h>
#include <stdlib.h>

// Labels such as request ids never end. Past this, new ones count as their stack with no labels.
#define MAX_LABELLED_ROWS 20000

static char *label_list_of(const struct profile *profile, struct profile_span labels) {
    char *list = NULL;
    size_t size;
    FILE *stream = open_memstream(&list, &size);
    if (!stream)
        return NULL;
    for (uint32_t i = 0; i < labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[labels.first + i];
        if (label->text)
            fprintf(stream, "%s%c%s%c", profile_string(profile, label->key), 0,
                    profile_string(profile, label->text), 0);
    }
    fclose(stream);
    return list;
}

static struct profile_span add_label_list(struct profile *profile, const char *list) {
    struct profile_span labels = {.first = profile->labels.count};
    for (; *list; list = label_next(list)) {
        struct profile_label label = {.key = profile_intern(profile, list),
                                      .text = profile_intern(profile, label_value(list))};
        labels.count += profile_add_labels(profile, &label, 1).count;
    }
    return labels;
}

static struct shown_row *find_shown(const struct cumulative *cumulative, size_t sorted_count,
                                    const struct site *row) {
    if (sorted_count == 0)
        return NULL;
    return bsearch(row, cumulative->shown.items, sorted_count, sizeof(struct shown_row),
                   compare_site_keys);
}

// Takes the labels off new rows that find no room.
static void admit_labels(struct cumulative *cumulative, struct sites *sites) {
    ARRAY_EACH (row, sites->rows) {
        if (!row->totals.key.labels || !row->totals.amounts[HEAP_ALLOC_SPACE] ||
            find_shown(cumulative, cumulative->shown.count, row))
            continue;
        if (cumulative->labelled_rows < MAX_LABELLED_ROWS)
            cumulative->labelled_rows++;
        else
            row->totals.key.labels = row->sample.labels.count = 0;
    }
    sites_merge(sites);
}

static bool add_to_shown(struct cumulative *cumulative, const struct sites *increase) {
    size_t sorted_count = cumulative->shown.count;
    ARRAY_EACH (row, increase->rows) {
        if (!row->totals.amounts[HEAP_ALLOC_SPACE] && !row->totals.amounts[HEAP_ALLOC_OBJECTS])
            continue;
        struct shown_row *shown = find_shown(cumulative, sorted_count, row);
        if (!shown) {
            char *labels = label_list_of(increase->profile, row->sample.labels);
            if (!labels || !(shown = ARRAY_EXTEND(cumulative->shown, 1))) {
                free(labels);
                return false;
            }
            *shown = (struct shown_row){.totals = {.key = row->totals.key}, .labels = labels};
        }
        shown->totals.amounts[HEAP_ALLOC_OBJECTS] += row->totals.amounts[HEAP_ALLOC_OBJECTS];
        shown->totals.amounts[HEAP_ALLOC_SPACE] += row->totals.amounts[HEAP_ALLOC_SPACE];
    }
    if (cumulative->shown.count > sorted_count)
        qsort(cumulative->shown.items, cumulative->shown.count, sizeof(struct shown_row),
              compare_site_keys);
    return true;
}

static bool take_in(struct cumulative *cumulative, const struct sites *sites) {
    struct sites increase = {.profile = sites->profile};
    struct site *rows = ARRAY_EXTEND(increase.rows, sites->rows.count);
    if (!rows)
        return false;
    memcpy(rows, sites->rows.items, sites->rows.count * sizeof *rows);
    bool ok = sites_subtract_allocated(&increase, &cumulative->last_read);
    admit_labels(cumulative, &increase);
    ok = ok && add_to_shown(cumulative, &increase) && sites_remember(sites, &cumulative->last_read);
    free(increase.rows.items);
    return ok;
}

// A ledger keeps every stack, so each shown row finds its frames in the newest reading.
static bool replace_allocated(const struct cumulative *cumulative, struct sites *sites) {
    ARRAY_EACH (row, sites->rows)
        row->totals.amounts[HEAP_ALLOC_OBJECTS] = row->totals.amounts[HEAP_ALLOC_SPACE] = 0;
    size_t read_count = sites->rows.count, at = 0;
    ARRAY_EACH (shown, cumulative->shown) {
        while (at < read_count && sites->rows.items[at].totals.key.stack < shown->totals.key.stack)
            at++;
        struct site row = {.totals = shown->totals};
        if (at < read_count && sites->rows.items[at].totals.key.stack == shown->totals.key.stack)
            row.sample.frames = sites->rows.items[at].sample.frames;
        row.sample.labels = add_label_list(sites->profile, shown->labels);
        struct site *added = ARRAY_EXTEND(sites->rows, 1);
        if (!added)
            return false;
        *added = row;
    }
    sites_merge(sites);
    return !sites->profile->out_of_memory;
}

bool cumulative_apply(struct cumulative *cumulative, struct sites *sites) {
    if (take_in(cumulative, sites))
        return replace_allocated(cumulative, sites);
    cumulative_end(cumulative); // half taken in; starting again at least keeps the totals right
    return false;
}

void cumulative_end(struct cumulative *cumulative) {
    ARRAY_EACH (shown, cumulative->shown)
        free(shown->labels);
    free(cumulative->shown.items);
    free(cumulative->last_read.items);
    *cumulative = (struct cumulative){0};
}
