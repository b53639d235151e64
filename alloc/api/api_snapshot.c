// The snapshot calls of heaptally.h. They may allocate and block.
#include "heaptally.h"

#include "alloc/api/ticker.h"
#include "alloc/base/allocator.h"
#include "alloc/base/own_work.h"
#include "alloc/base/start.h"
#include "dump/base/label_list.h"
#include "dump/profile/address_name.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/pprof_write.h"
#include "dump/runtime/private_heap.h"
#include "dump/runtime/runtime.h"
#include "dump/self/own_profile.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct heaptally_site {
    const struct heaptally_snapshot *snapshot;
    const struct snapshot_site *site;
};

struct heaptally_snapshot {
    struct private_heap *heap; // has all that the other members point to
    struct own_profile own;
    uint64_t totals[HEAP_TYPE_COUNT];
    ARRAY(struct heaptally_site) sites;
    ARRAY(profile_text) frame_names; // by frame number
};

struct callback {
    void (*on_snapshot)(const heaptally_snapshot *, void *);
    void *context;
};

uint64_t heaptally_site_value(const heaptally_site *site, heaptally_type type) {
    if (!site || (unsigned)type >= HEAP_TYPE_COUNT) {
        errno = EINVAL;
        return 0;
    }
    const uint64_t values[HEAP_TYPE_COUNT] = {
        [HEAPTALLY_ALLOC_OBJECTS] = site->site->alloc_objects,
        [HEAPTALLY_ALLOC_SPACE] = site->site->alloc_bytes,
        [HEAPTALLY_INUSE_OBJECTS] = site->site->live_objects,
        [HEAPTALLY_INUSE_SPACE] = site->site->live_bytes,
    };
    return values[type];
}

static int larger_first(const void *left, const void *right) {
    const struct snapshot_site *a = ((const heaptally_site *)left)->site;
    const struct snapshot_site *b = ((const heaptally_site *)right)->site;
    if (a->live_bytes != b->live_bytes)
        return a->live_bytes > b->live_bytes ? -1 : 1;
    return (a->alloc_bytes < b->alloc_bytes) - (a->alloc_bytes > b->alloc_bytes);
}

static bool list_sites(heaptally_snapshot *snapshot) {
    ARRAY_EACH (each, snapshot->own.snapshot.sites) {
        if (!each->alloc_objects && !each->live_objects)
            continue;
        heaptally_site *site = ARRAY_EXTEND(snapshot->sites, 1);
        if (!site)
            return false;
        *site = (heaptally_site){snapshot, each};
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            snapshot->totals[type] += heaptally_site_value(site, (heaptally_type)type);
    }
    if (snapshot->sites.count > 0)
        qsort(snapshot->sites.items, snapshot->sites.count, sizeof *snapshot->sites.items,
              larger_first);
    return true;
}

// Unnamed frames get their text now, so that reading a snapshot never changes it.
static bool name_frames(heaptally_snapshot *snapshot) {
    struct profile *profile = snapshot->own.profile;
    if (!ARRAY_EXTEND(snapshot->frame_names, profile->locations.count))
        return false;
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        char text[ADDRESS_NAME_BYTES];
        snapshot->frame_names.items[i] =
            location->lines.count
                ? profile->functions.items[profile->lines.items[location->lines.first].function]
                      .name
                : profile_intern(profile, address_name(profile, location, text));
    }
    return !profile->out_of_memory;
}

// Returns 0 or an errno value.
static int fill(heaptally_snapshot *snapshot) {
    const struct own_request request = {"call", false, allocator_ask_counters};
    runtime_align_clocks(clock_gettime);
    struct private_heap *outer = private_heap_enter(true);
    int error = own_profile_take(&snapshot->own, &request) == 0 ? 0 : errno;
    if (!error && !(list_sites(snapshot) && name_frames(snapshot)))
        error = ENOMEM;
    snapshot->heap = private_heap_use(outer);
    return error;
}

heaptally_snapshot *heaptally_snapshot_take(void) {
    start_sampler_once();
    int saved_errno = errno;
    own_allocations_begin();
    heaptally_snapshot *snapshot = calloc(1, sizeof *snapshot);
    int error = !sampler_is_running() ? ENOTSUP : snapshot ? fill(snapshot) : ENOMEM;
    own_allocations_end();
    if (error)
        heaptally_snapshot_free(snapshot);
    errno = error ? error : saved_errno;
    return error ? NULL : snapshot;
}

void heaptally_snapshot_free(heaptally_snapshot *snapshot) {
    if (snapshot)
        private_heap_delete(snapshot->heap);
    free(snapshot);
}

// Passes a check through, with errno set if it failed.
static bool is_valid(bool check) {
    if (!check)
        errno = EINVAL;
    return check;
}

uint64_t heaptally_snapshot_total(const heaptally_snapshot *snapshot, heaptally_type type) {
    return is_valid(snapshot && (unsigned)type < HEAP_TYPE_COUNT) ? snapshot->totals[type] : 0;
}

int heaptally_snapshot_write(const heaptally_snapshot *snapshot, const char *path) {
    return is_valid(snapshot) ? own_profile_write(snapshot->own.profile, path) : -1;
}

int heaptally_snapshot_encode(const heaptally_snapshot *snapshot, void **bytes, size_t *size) {
    if (!is_valid(snapshot && bytes && size))
        return -1;
    struct private_heap *outer = private_heap_enter(true);
    void *encoded, *copy = NULL; // the caller passes it to free
    size_t length;
    own_allocations_begin();
    if (pprof_encode(snapshot->own.profile, &encoded, &length) == 0 && (copy = malloc(length))) {
        *bytes = memcpy(copy, encoded, length);
        *size = length;
    }
    own_allocations_end();
    private_heap_delete(private_heap_use(outer));
    return copy ? 0 : -1;
}

size_t heaptally_snapshot_site_count(const heaptally_snapshot *snapshot) {
    return is_valid(snapshot) ? snapshot->sites.count : 0;
}

const heaptally_site *heaptally_snapshot_site(const heaptally_snapshot *snapshot, size_t index) {
    return is_valid(snapshot && index < snapshot->sites.count) ? &snapshot->sites.items[index]
                                                               : NULL;
}

size_t heaptally_site_depth(const heaptally_site *site) {
    return is_valid(site) ? site->site->frames.count : 0;
}

static const uint32_t *frame_number(const heaptally_site *site, size_t frame) {
    if (!is_valid(frame < heaptally_site_depth(site)))
        return NULL;
    return &site->snapshot->own.snapshot.stack_frames.items[site->site->frames.first + frame];
}

const char *heaptally_site_function(const heaptally_site *site, size_t frame) {
    const uint32_t *number = frame_number(site, frame);
    return number ? profile_string(site->snapshot->own.profile,
                                   site->snapshot->frame_names.items[*number])
                  : NULL;
}

uintptr_t heaptally_site_address(const heaptally_site *site, size_t frame) {
    const uint32_t *number = frame_number(site, frame);
    return number ? site->snapshot->own.snapshot.frames.items[*number].address : 0;
}

const char *heaptally_site_label(const heaptally_site *site, const char *key) {
    if (!is_valid(site && key))
        return NULL;
    const struct snapshot *snapshot = &site->snapshot->own.snapshot;
    const char *value = label_find(snapshot->text.items + site->site->labels, key);
    if (!value && !(value = label_find(snapshot->header.labels, key)))
        errno = ENOENT;
    return value;
}

static void call_with_snapshot(void *context) {
    const struct callback *callback = context;
    heaptally_snapshot *snapshot = heaptally_snapshot_take();
    if (snapshot)
        callback->on_snapshot(snapshot, callback->context);
    heaptally_snapshot_free(snapshot);
}

heaptally_periodic *
heaptally_periodic_start(unsigned interval_ms,
                         void (*on_snapshot)(const heaptally_snapshot *, void *), void *context) {
    if (!is_valid(interval_ms > 0 && on_snapshot))
        return NULL;
    int state = own_work_begin();
    struct callback *callback = malloc(sizeof *callback);
    struct ticker *ticker = NULL;
    if (callback) {
        *callback = (struct callback){on_snapshot, context};
        ticker = ticker_start(interval_ms * NS_PER_MS, call_with_snapshot, callback);
    }
    if (!ticker)
        free(callback);
    own_work_end(state);
    return (heaptally_periodic *)ticker;
}

void heaptally_periodic_stop(heaptally_periodic *periodic) {
    if (periodic)
        ticker_stop((struct ticker *)periodic);
}
