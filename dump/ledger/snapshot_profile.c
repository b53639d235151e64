#include "dump/ledger/snapshot_profile.h"

#include "dump/base/label_list.h"
#include "dump/ledger/snapshot_facts.h"
#include "dump/ledger/snapshot_locations.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/variance.h"

#include <math.h>
#include <stdlib.h>

struct builder {
    const struct snapshot *snapshot;
    struct profile *profile;
    ARRAY(struct profile_label) labels; // of the sample that is being built
    profile_text bytes, born, merged, nanoseconds, count;
};

static void add_label(struct builder *builder, struct profile_label label) {
    struct profile_label *added = ARRAY_EXTEND(builder->labels, 1);
    if (added)
        *added = label;
    else
        builder->profile->out_of_memory = true;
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
        add_label(builder, (struct profile_label){
                               .key = profile_intern(builder->profile, LABEL_INHERITED),
                               .unit = builder->count,
                               .number = 1,
                           });
}

static void finish_sample(struct builder *builder, const struct snapshot_site *site,
                          const struct profile_value values[HEAP_TYPE_COUNT]) {
    struct profile_span labels =
        profile_add_labels(builder->profile, builder->labels.items, builder->labels.count);
    profile_add_sample(builder->profile, (struct profile_sample){site->frames, labels}, values);
    builder->labels.count = 0;
}

static void add_site(struct builder *builder, const struct snapshot_site *site, bool peak) {
    if (peak ? !site->peak_objects : !site->alloc_objects)
        return;
    struct profile_value values[HEAP_TYPE_COUNT] = {0};
    if (peak) {
        values[HEAP_INUSE_OBJECTS].amount = (int64_t)site->peak_objects;
        values[HEAP_INUSE_SPACE].amount = (int64_t)site->peak_bytes;
    } else {
        values[HEAP_ALLOC_OBJECTS] =
            (struct profile_value){(int64_t)site->alloc_objects, fmax(site->objects_variance, 0)};
        values[HEAP_ALLOC_SPACE] =
            (struct profile_value){(int64_t)site->alloc_bytes, fmax(site->bytes_variance, 0)};
    }
    add_site_labels(builder, site);
    finish_sample(builder, site, values);
}

static void add_live_sample(struct builder *builder, const struct snapshot_sample *sample) {
    const struct snapshot_site *site = &builder->snapshot->sites.items[sample->site];
    struct profile_value values[HEAP_TYPE_COUNT] = {
        [HEAP_INUSE_OBJECTS].amount = (int64_t)sample->weight_objects,
        [HEAP_INUSE_SPACE].amount = (int64_t)sample->weight_bytes,
    };
    add_site_labels(builder, site);
    add_label(builder, (struct profile_label){.key = builder->bytes,
                                              .unit = builder->bytes,
                                              .number = (int64_t)sample->size});
    add_label(builder, (struct profile_label){.key = builder->born,
                                              .unit = builder->nanoseconds,
                                              .number = (int64_t)sample->born});
    if (sample->count > 1)
        add_label(builder, (struct profile_label){.key = builder->merged,
                                                  .unit = builder->count,
                                                  .number = (int64_t)sample->count});
    if (sample->count == 1) {
        values[HEAP_INUSE_OBJECTS].variance = variance_of_draw((double)sample->weight_objects, 1);
        values[HEAP_INUSE_SPACE].variance =
            variance_of_draw((double)sample->weight_bytes, (double)sample->size);
    }
    finish_sample(builder, site, values);
}

static void describe(struct builder *builder) {
    struct profile *profile = builder->profile;
    profile_add_type(profile, "alloc_objects", "count");
    profile_add_type(profile, "alloc_space", "bytes");
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    builder->bytes = profile_intern(profile, LABEL_BYTES);
    builder->born = profile_intern(profile, LABEL_BORN);
    builder->merged = profile_intern(profile, LABEL_MERGED);
    builder->nanoseconds = profile_intern(profile, "nanoseconds");
    builder->count = profile_intern(profile, "count");
    profile->default_type = profile_intern(profile, "inuse_space");
    profile->period_type = (struct profile_type){profile_intern(profile, "space"), builder->bytes};
    profile->period = (int64_t)builder->snapshot->rate;
    profile->time_ns = (int64_t)builder->snapshot->time_ns;
}

struct profile *snapshot_profile(const struct snapshot *snapshot,
                                 const struct profile_request *request) {
    struct builder builder = {.snapshot = snapshot, .profile = profile_new()};
    struct profile *profile = builder.profile;
    if (!profile)
        return NULL;
    describe(&builder);
    snapshot_add_facts(snapshot, request, profile);
    snapshot_add_locations(snapshot, &request->search, profile);
    profile_add_frames(profile, snapshot->stack_frames.items, snapshot->stack_frames.count);
    size_t live_count = request->peak ? 0 : snapshot->samples.count;
    ARRAY_RESERVE(profile->samples, snapshot->sites.count + live_count);
    ARRAY_RESERVE(profile->values, (snapshot->sites.count + live_count) * HEAP_TYPE_COUNT);
    ARRAY_RESERVE(profile->labels, 2 * live_count); // `bytes` and `born`
    ARRAY_EACH (site, snapshot->sites)
        add_site(&builder, site, request->peak);
    for (size_t i = 0; i < live_count; i++)
        add_live_sample(&builder, &snapshot->samples.items[i]);
    free(builder.labels.items);
    if (!profile->out_of_memory)
        return profile;
    profile_free(profile);
    return NULL;
}
