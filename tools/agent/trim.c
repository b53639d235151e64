#include "tools/agent/trim.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// What each unit of each column weighs: its share of the column's total.
struct scales {
    double of[HEAP_TYPE_COUNT];
    bool keeps_allocating_rows;
};

static struct scales scales_for(const struct sites *sites, const struct export_form *form) {
    struct scales scales = {0};
    for (enum heap_type type = form->first_type; type <= form->last_type; type++) {
        double total = 0; // signs aside, since what is live may fall within a window
        ARRAY_EACH (row, sites->rows)
            total += fabs((double)row->totals.amounts[type]);
        scales.of[type] = total > 0 ? 1 / total : 0;
    }
    return scales;
}

static bool must_stay(const struct site *row, const struct scales *scales) {
    return scales->keeps_allocating_rows &&
           (row->totals.amounts[HEAP_ALLOC_OBJECTS] || row->totals.amounts[HEAP_ALLOC_SPACE]);
}

// A row that matters in any one column is worth keeping.
static double weight_of(const struct site *row, const struct scales *scales) {
    double weight = must_stay(row, scales) ? HEAP_TYPE_COUNT : 0; // more than any other row's
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        weight += fabs((double)row->totals.amounts[type]) * scales->of[type];
    return weight;
}

static int heaviest_first(const void *left, const void *right, void *scales) {
    double a = weight_of(left, scales), b = weight_of(right, scales);
    return a != b ? (a < b) - (a > b) : compare_site_keys(left, right);
}

static void copy_rows_with_values(const struct sites *sites, const struct export_form *form,
                                  struct sites *copy) {
    struct site *added = ARRAY_EXTEND(copy->rows, sites->rows.count);
    ARRAY_EACH (row, sites->rows)
        if (site_has_values(row, form))
            *added++ = *row;
    copy->rows.count = added - copy->rows.items;
}

static void limit_label_sets(struct sites *sites, size_t limit, struct scales *scales) {
    // With the stacks' keys gone, merging leaves one row for each label set.
    struct sites sets = {0};
    struct site *set = ARRAY_EXTEND(sets.rows, sites->rows.count);
    ARRAY_EACH (row, sites->rows) {
        *set = *row;
        (set++)->totals.key.stack = 0;
    }
    sites_merge(&sets);
    if (sets.rows.count > limit) {
        qsort_r(sets.rows.items, sets.rows.count, sizeof *set, heaviest_first, scales);
        qsort(sets.rows.items, limit, sizeof *set, compare_site_keys);
        ARRAY_EACH (row, sites->rows) {
            struct site_totals wanted = {.key.labels = row->totals.key.labels};
            if (!must_stay(row, scales) &&
                !bsearch(&wanted, sets.rows.items, limit, sizeof *set, compare_site_keys))
                row->totals.key.labels = row->sample.labels.count = 0;
        }
        sites_merge(sites);
    }
    free(sets.rows.items);
}

// Leaves `count` rows, of which the last holds all that were cut.
static void fold_tail(struct sites *sites, size_t count) {
    if (count >= sites->rows.count)
        return;
    struct site other = {0};
    for (size_t i = count - 1; i < sites->rows.count; i++)
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            other.totals.amounts[type] += sites->rows.items[i].totals.amounts[type];
    sites->rows.items[count - 1] = other;
    sites->rows.count = count;
}

// gzip ends with the size of its contents, less any multiple of 4 GiB.
static uint64_t unpacked_bytes(const struct encoded *file) {
    uint32_t size;
    memcpy(&size, (const char *)file->bytes + file->size - sizeof size, sizeof size);
    return le32toh(size);
}

static void export_heaviest(struct sites *sorted, const struct export_form *form,
                            const struct profile_limits *limits, const struct scales *scales,
                            struct encoded *file) {
    size_t fewest = 1; // with "[other]"
    ARRAY_EACH (row, sorted->rows)
        fewest += must_stay(row, scales);
    for (size_t count = limits->samples;;) {
        fold_tail(sorted, count);
        export_rows(sorted->profile, sorted->rows.items, sorted->rows.count, form, file);
        uint64_t size = unpacked_bytes(file);
        if (size <= limits->unpacked_bytes || sorted->rows.count <= fewest)
            return;
        free(file->bytes);
        // Rows share their frames, so the size falls more slowly than their number: cut a tenth
        // more.
        count = sorted->rows.count * limits->unpacked_bytes / size * 9 / 10;
        count = count < fewest ? fewest : count;
    }
}

void export_trimmed(const struct sites *sites, const struct export_form *form,
                    const struct profile_limits *limits, struct encoded *file) {
    struct scales scales = scales_for(sites, form);
    scales.keeps_allocating_rows = limits->keeps_allocating_rows;
    struct sites copy = {.profile = sites->profile};
    copy_rows_with_values(sites, form, &copy);
    limit_label_sets(&copy, limits->label_sets, &scales);
    qsort_r(copy.rows.items, copy.rows.count, sizeof(struct site), heaviest_first, &scales);
    export_heaviest(&copy, form, limits, &scales, file);
    free(copy.rows.items);
}
