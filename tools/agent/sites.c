#include "tools/agent/sites.h"

#include <stdlib.h>

static struct site_key key_of(const struct profile *profile, struct profile_sample sample) {
    struct labels_key labels = {0};
    for (uint32_t i = 0; i < sample.labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[sample.labels.first + i];
        if (label->text)
            labels_key_add(&labels, profile_string(profile, label->key),
                           profile_string(profile, label->text));
    }
    const uint32_t *frames =
        sample.frames.count ? &profile->frames.items[sample.frames.first] : NULL;
    return (struct site_key){stack_key_of(frames, sample.frames.count), labels_key_value(labels)};
}

bool has_heap_type(const struct profile *profile, enum heap_type type) {
    return find_type_or_synonym(profile, KINDS[type].name) != NO_TYPE;
}

bool is_heap_profile(const struct profile *profile) {
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        if (has_heap_type(profile, type))
            return true;
    return false;
}

bool is_time_profile(const struct profile *profile) {
    if (profile->types.count == 0 || is_heap_profile(profile))
        return false;
    struct kind last = kind_of(profile, profile->types.count - 1);
    return kind_is_time(&last);
}

size_t column_in_slot(const struct profile *profile, enum heap_type slot) {
    if (is_time_profile(profile))
        return slot < profile->types.count ? slot : NO_TYPE;
    return find_type_or_synonym(profile, KINDS[slot].name);
}

void sites_gather(struct sites *sites, struct profile *profile) {
    *sites = (struct sites){.profile = profile};
    struct site *rows = ARRAY_EXTEND(sites->rows, profile->samples.count);
    size_t columns[HEAP_TYPE_COUNT];
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        columns[type] = column_in_slot(profile, type);
    for (size_t i = 0; i < profile->samples.count; i++) {
        rows[i].sample = profile->samples.items[i];
        rows[i].totals.key = key_of(profile, rows[i].sample);
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            if (columns[type] != NO_TYPE)
                rows[i].totals.amounts[type] = profile_values(profile, i)[columns[type]].amount;
    }
    sites_merge(sites);
}

void sites_end(struct sites *sites) {
    profile_free(sites->profile);
    free(sites->rows.items);
    *sites = (struct sites){0};
}

struct profile *heap_profile_like(const struct profile *model) {
    struct profile *profile = profile_new();
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        profile_add_kind(profile, &KINDS[type]);
    if (!model)
        return profile;
    profile_set_heap_period(profile, model->period);
    profile->time_ns = model->time_ns;
    profile->duration_ns = model->duration_ns;
    ARRAY_EACH (comment, model->comments)
        profile_add_comment(profile, profile_string(model, *comment));
    return profile;
}

uint32_t site_add_to(struct copier *copier, const struct site *row) {
    uint32_t sample = copier_sample(copier, &row->sample);
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        profile_values(copier->copy, sample)[type].amount += row->totals.amounts[type];
    return sample;
}

void sites_merge(struct sites *sites) {
    struct site *rows = sites->rows.items;
    qsort(rows, sites->rows.count, sizeof *rows, compare_site_keys);
    size_t kept = 0;
    for (size_t i = 0; i < sites->rows.count; i++) {
        if (kept == 0 || compare_site_keys(&rows[kept - 1], &rows[i]) != 0)
            rows[kept++] = rows[i];
        else
            for (int type = 0; type < HEAP_TYPE_COUNT; type++)
                rows[kept - 1].totals.amounts[type] += rows[i].totals.amounts[type];
    }
    sites->rows.count = kept;
}

int64_t sites_total(const struct sites *sites, enum heap_type type) {
    int64_t total = 0;
    ARRAY_EACH (row, sites->rows)
        total += row->totals.amounts[type];
    return total;
}

void sites_remember(const struct sites *sites, baseline *totals) {
    totals->count = 0;
    struct site_totals *next = ARRAY_EXTEND(*totals, sites->rows.count);
    ARRAY_EACH (row, sites->rows)
        *next++ = row->totals;
}

static void subtract_column(struct sites *sites, const baseline *before, enum heap_type type) {
    site_amounts later = {0}, earlier = {0};
    ARRAY_EXTEND(later, sites->rows.count);
    ARRAY_EXTEND(earlier, before->count);
    for (size_t i = 0; i < later.count; i++) {
        const struct site_totals *row = &sites->rows.items[i].totals;
        later.items[i] = (struct site_amount){row->key, row->amounts[type], .index = i};
    }
    for (size_t i = 0; i < earlier.count; i++) {
        const struct site_totals *row = &before->items[i];
        earlier.items[i] = (struct site_amount){row->key, row->amounts[type], .index = i};
    }
    subtract_amounts(&later, &earlier, KINDS[type].accumulates);
    ARRAY_EACH (change, later)
        sites->rows.items[change->index].totals.amounts[type] = change->amount;
    free(later.items);
    free(earlier.items);
}

void sites_subtract_allocated(struct sites *sites, const baseline *before) {
    subtract_column(sites, before, HEAP_ALLOC_OBJECTS);
    subtract_column(sites, before, HEAP_ALLOC_SPACE);
}

void sites_subtract_live(struct sites *sites, const baseline *before) {
    subtract_column(sites, before, HEAP_INUSE_OBJECTS);
    subtract_column(sites, before, HEAP_INUSE_SPACE);
}
