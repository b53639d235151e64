#include "dump/ledger/snapshot_profile.h"

#include "dump/base/label_list.h"
#include "dump/ledger/snapshot_facts.h"
#include "dump/ledger/snapshot_locations.h"
#include "dump/profile/kinds.h"
#include "dump/profile/variance.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TYPES = HEAP_TYPE_COUNT + 7 };

struct builder {
    const struct snapshot *snapshot;
    struct profile *profile;
    ARRAY(struct profile_label) labels; // of the sample that is being built
    profile_text bytes, born, merged, nanoseconds, count, lifetime, smallest, largest;
    size_t mapped_space, mapped_resident, freed, temporary; // columns, or NO_TYPE
    size_t peak_objects, peak_space, pinned;
};

static void add_label(struct builder *builder, struct profile_label label) {
    struct profile_label *added = ARRAY_EXTEND(builder->labels, 1);
    if (added)
        *added = label;
    else
        builder->profile->out_of_memory = true;
}

static void add_number(struct builder *builder, profile_text key, profile_text unit,
                       uint64_t number) {
    add_label(builder, (struct profile_label){.key = key, .unit = unit, .number = (int64_t)number});
}

static void add_text_label(struct builder *builder, const char *label) {
    add_label(builder, (struct profile_label){
                           .key = profile_intern(builder->profile, label),
                           .text = profile_intern(builder->profile, label_value(label)),
                       });
}

// A site's own value for a key hides the process's.
static void add_site_labels(struct builder *builder, const struct snapshot_site *site) {
    const char *own = builder->snapshot->text.items + site->labels;
    for (const char *label = builder->snapshot->header.labels; *label; label = label_next(label))
        if (!label_find(own, label) && !label_find(label_next(label), label))
            add_text_label(builder, label);
    for (const char *label = own; *label; label = label_next(label))
        add_text_label(builder, label);
    if (site->is_inherited)
        add_number(builder, profile_intern(builder->profile, LABEL_INHERITED), builder->count, 1);
}

static void finish_sample(struct builder *builder, const struct snapshot_site *site,
                          const struct profile_value values[MOST_TYPES]) {
    struct profile_span labels =
        profile_add_labels(builder->profile, builder->labels.items, builder->labels.count);
    profile_add_sample(builder->profile, (struct profile_sample){site->frames, labels}, values);
    builder->labels.count = 0;
}

static int64_t whole_bytes(double bytes) {
    return (int64_t)fmin(bytes + 0.5, (double)(LEDGER_VALUE_MAX >> 8)); // so that sums fit too
}

static void add_site(struct builder *builder, const struct snapshot_site *site, bool peak) {
    if (peak ? !site->peak_objects : !site->alloc_objects)
        return;
    struct profile_value values[MOST_TYPES] = {0};
    if (peak) {
        values[HEAP_INUSE_OBJECTS].amount = (int64_t)site->peak_objects;
        values[HEAP_INUSE_SPACE].amount = (int64_t)site->peak_bytes;
    } else {
        values[HEAP_ALLOC_OBJECTS] =
            (struct profile_value){(int64_t)site->alloc_objects, fmax(site->objects_variance, 0)};
        values[HEAP_ALLOC_SPACE] =
            (struct profile_value){(int64_t)site->alloc_bytes, fmax(site->bytes_variance, 0)};
    }
    if (builder->peak_space != NO_TYPE) {
        values[builder->peak_objects].amount = (int64_t)site->peak_objects;
        values[builder->peak_space].amount = (int64_t)site->peak_bytes;
    }
    if (builder->pinned != NO_TYPE)
        values[builder->pinned] =
            (struct profile_value){whole_bytes(site->pinned_bytes), site->pinned_variance};
    add_site_labels(builder, site);
    finish_sample(builder, site, values);
}

static void add_live_sample(struct builder *builder, const struct snapshot_sample *sample) {
    const struct snapshot_site *site = &builder->snapshot->sites.items[sample->site];
    struct profile_value values[MOST_TYPES] = {
        [HEAP_INUSE_OBJECTS].amount = (int64_t)sample->weight_objects,
        [HEAP_INUSE_SPACE].amount = (int64_t)sample->weight_bytes,
    };
    add_site_labels(builder, site);
    add_number(builder, builder->bytes, builder->bytes, sample->size);
    add_number(builder, builder->born, builder->nanoseconds, sample->born);
    if (site->is_pooled)
        add_number(builder, profile_intern(builder->profile, LABEL_POOLED), builder->count, 1);
    if (sample->is_recycled)
        add_number(builder, profile_intern(builder->profile, LABEL_RECYCLED), builder->count, 1);
    if (sample->count > 1)
        add_number(builder, builder->merged, builder->count, sample->count);
    if (sample->count == 1) {
        values[HEAP_INUSE_OBJECTS].variance = variance_of_draw((double)sample->weight_objects, 1);
        values[HEAP_INUSE_SPACE].variance =
            variance_of_draw((double)sample->weight_bytes, (double)sample->size);
    }
    finish_sample(builder, site, values);
}

// Two digits say all that a mean of a few samples can, and let like cells join in a merge.
static uint64_t rounded_lifetime(double ns) {
    uint64_t digits = (uint64_t)fmin(fmax(ns, 1), (double)LEDGER_VALUE_MAX), scale = 1;
    while (digits / scale >= 100)
        scale *= 10;
    return (digits + scale / 2) / scale * scale;
}

static void add_lifetimes(struct builder *builder, const struct snapshot_site *site) {
    const struct snapshot_lifetimes *cells = builder->snapshot->lifetimes.items;
    for (uint32_t next = site->lifetimes; next; next = cells[next - 1].next) {
        const struct ledger_lifetimes *cell = &cells[next - 1].counts;
        if (!cell->freed_objects)
            continue;
        struct profile_value values[MOST_TYPES] = {0};
        values[builder->freed] =
            (struct profile_value){(int64_t)cell->freed_objects, fmax(cell->freed_variance, 0)};
        values[builder->temporary] = (struct profile_value){(int64_t)cell->temporary_objects,
                                                            fmax(cell->temporary_variance, 0)};
        add_site_labels(builder, site);
        add_number(builder, builder->lifetime, builder->nanoseconds,
                   rounded_lifetime(cell->total_ns / (double)cell->freed_objects));
        add_number(builder, builder->smallest, builder->bytes, cell->smallest);
        if (cell->largest != cell->smallest)
            add_number(builder, builder->largest, builder->bytes, cell->largest);
        finish_sample(builder, site, values);
    }
}

static void finish_mapped_sample(struct builder *builder, const struct snapshot_site *site,
                                 uint64_t space, uint64_t resident) {
    struct profile_value values[MOST_TYPES] = {0};
    values[builder->mapped_space].amount = (int64_t)space;
    if (builder->mapped_resident != NO_TYPE)
        values[builder->mapped_resident].amount = (int64_t)resident;
    add_site_labels(builder, site);
    finish_sample(builder, site, values);
}

static uint64_t resident_in(const struct snapshot *snapshot, size_t mapping) {
    return snapshot->residency.bytes ? snapshot->residency.bytes[mapping] : 0;
}

static void add_live_mappings(struct builder *builder) {
    const struct snapshot *snapshot = builder->snapshot;
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct snapshot_sample *mapping = &snapshot->mappings.items[i];
        add_number(builder, builder->bytes, builder->bytes, mapping->size);
        add_number(builder, builder->born, builder->nanoseconds, mapping->born);
        finish_mapped_sample(builder, &snapshot->mapping_sites.items[mapping->site], mapping->size,
                             resident_in(snapshot, i));
    }
}

// Pages can be counted only in the mappings that have lasted from the peak until now.
static void add_peak_mappings(struct builder *builder) {
    const struct snapshot *snapshot = builder->snapshot;
    uint64_t *resident = calloc(snapshot->mapping_sites.count + 1, sizeof *resident); // by site
    builder->profile->out_of_memory |= !resident;
    for (size_t i = 0; resident && i < snapshot->mappings.count; i++)
        if (snapshot->mappings.items[i].born <= snapshot->header.mappings.peak_born)
            resident[snapshot->mappings.items[i].site] += resident_in(snapshot, i);
    for (size_t i = 0; resident && i < snapshot->mapping_sites.count; i++) {
        const struct snapshot_site *site = &snapshot->mapping_sites.items[i];
        if (site->peak_bytes)
            finish_mapped_sample(builder, site, site->peak_bytes, resident[i]);
    }
    free(resident);
}

struct profile *snapshot_profile_begin(const struct snapshot *snapshot, bool peak) {
    struct profile *profile = profile_new();
    if (!profile)
        return NULL;
    profile->time_ns = (int64_t)snapshot->time_ns;
    profile_add_type(profile, "alloc_objects", "count");
    profile_add_type(profile, "alloc_space", "bytes");
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    if (snapshot_has_mappings(snapshot))
        profile_add_type(profile, TYPE_MAPPED_SPACE, "bytes");
    if (snapshot_has_mappings(snapshot) && snapshot->residency.bytes)
        profile_add_type(profile, TYPE_MAPPED_RESIDENT, "bytes");
    if (snapshot_has_lifetimes(snapshot) && !peak) {
        profile_add_type(profile, TYPE_FREED_OBJECTS, "count");
        profile_add_type(profile, TYPE_TEMPORARY_OBJECTS, "count");
    }
    if (!peak && !snapshot->is_window) {
        profile_add_type(profile, TYPE_PEAK_OBJECTS, "count");
        profile_add_type(profile, TYPE_PEAK_SPACE, "bytes");
    }
    if (!peak && snapshot->unexplained.count)
        profile_add_type(profile, TYPE_PINNED_SPACE, "bytes");
    profile->default_type = profile_intern(profile, "inuse_space");
    profile->period_type =
        (struct profile_type){profile_intern(profile, "space"), profile_intern(profile, "bytes")};
    if (!profile->out_of_memory) // or else the columns may be wrong
        return profile;
    profile_free(profile);
    return NULL;
}

static size_t column_of(const struct profile *profile, const char *type) {
    for (size_t i = 0; i < profile->types.count; i++)
        if (strcmp(profile_string(profile, profile->types.items[i].name), type) == 0)
            return i;
    return NO_TYPE;
}

static struct builder new_builder(const struct snapshot *snapshot, struct profile *profile) {
    struct builder builder = {.snapshot = snapshot, .profile = profile};
    builder.mapped_space = column_of(profile, TYPE_MAPPED_SPACE);
    builder.mapped_resident = column_of(profile, TYPE_MAPPED_RESIDENT);
    builder.freed = column_of(profile, TYPE_FREED_OBJECTS);
    builder.temporary = column_of(profile, TYPE_TEMPORARY_OBJECTS);
    builder.peak_objects = column_of(profile, TYPE_PEAK_OBJECTS);
    builder.peak_space = column_of(profile, TYPE_PEAK_SPACE);
    builder.pinned = column_of(profile, TYPE_PINNED_SPACE);
    builder.lifetime = profile_intern(profile, LABEL_LIFETIME);
    builder.smallest = profile_intern(profile, LABEL_SMALLEST);
    builder.largest = profile_intern(profile, LABEL_LARGEST);
    builder.bytes = profile_intern(profile, LABEL_BYTES);
    builder.born = profile_intern(profile, LABEL_BORN);
    builder.merged = profile_intern(profile, LABEL_MERGED);
    builder.nanoseconds = profile_intern(profile, "nanoseconds");
    builder.count = profile_intern(profile, "count");
    return builder;
}

void snapshot_set_samples(const struct snapshot *snapshot, bool peak, struct profile *profile) {
    struct builder builder = new_builder(snapshot, profile);
    profile->period = (int64_t)snapshot->rate;
    profile->samples.count = profile->values.count = profile->labels.count = 0;
    profile->frames.count = 0;
    profile_add_frames(profile, snapshot->stack_frames.items, snapshot->stack_frames.count);
    size_t live_count = peak ? 0 : snapshot->samples.count;
    // Each of these has two numeric labels, as a rule.
    size_t labelled_count = live_count + snapshot->lifetimes.count + snapshot->mappings.count;
    ARRAY_RESERVE(profile->samples, snapshot->sites.count + labelled_count);
    ARRAY_RESERVE(profile->values, (snapshot->sites.count + labelled_count) * profile->types.count);
    ARRAY_RESERVE(profile->labels, 2 * labelled_count);
    ARRAY_EACH (site, snapshot->sites) {
        add_site(&builder, site, peak);
        if (builder.freed != NO_TYPE) // right here, where gzip still remembers the stack
            add_lifetimes(&builder, site);
    }
    for (size_t i = 0; i < live_count; i++)
        add_live_sample(&builder, &snapshot->samples.items[i]);
    if (builder.mapped_space != NO_TYPE)
        (peak ? add_peak_mappings : add_live_mappings)(&builder);
    free(builder.labels.items);
}

void snapshot_add_unexplained(const struct snapshot *snapshot, struct profile *profile) {
    struct builder builder = new_builder(snapshot, profile);
    ARRAY_EACH (class, snapshot->unexplained) {
        if (builder.pinned == NO_TYPE || class->free_bytes < 1)
            continue;
        char name[64];
        snprintf(name, sizeof name, FRAME_UNEXPLAINED "%" PRIu64 " B objects]",
                 class->object_bytes);
        uint32_t location = snapshot_add_made_up_location(profile, name);
        struct snapshot_site site = {.frames = profile_add_frames(profile, &location, 1)};
        struct profile_value values[MOST_TYPES] = {0};
        values[builder.pinned].amount = whole_bytes(class->free_bytes);
        add_site_labels(&builder, &site);
        finish_sample(&builder, &site, values);
    }
    free(builder.labels.items);
}

struct profile *snapshot_profile(const struct snapshot *snapshot,
                                 const struct profile_request *request) {
    struct profile *profile = snapshot_profile_begin(snapshot, request->peak);
    if (!profile)
        return NULL;
    snapshot_add_facts(snapshot, request, profile);
    snapshot_add_locations(snapshot, &request->search, profile);
    snapshot_set_samples(snapshot, request->peak, profile);
    snapshot_add_unexplained(snapshot, profile);
    if (!profile->out_of_memory)
        return profile;
    profile_free(profile);
    return NULL;
}
