// The calls of heaptally.h, apart from snapshots. They may allocate and block.
#include "heaptally.h"

#include "alloc/base/allocator.h"
#include "alloc/base/start.h"
#include "dump/runtime/runtime.h"
#include "dump/self/own_profile.h"
#include "sampler/heap/countdown.h"
#include "sampler/heap/peak.h"
#include "sampler/labels.h"
#include "sampler/mappings/mappings.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <stdlib.h>

static int fail_with(int error) {
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static bool is_running(void) {
    start_sampler_once();
    return sampler_is_running();
}

static int dump(const char *path, bool peak) {
    if (!is_running())
        return fail_with(ENOTSUP);
    int saved_errno = errno;
    const struct own_request request = {"call", peak, allocator_ask_counters};
    own_allocations_begin();
    runtime_align_clocks(clock_gettime);
    int error = own_profile_dump(&request, path) == 0 ? 0 : errno;
    own_allocations_end();
    errno = saved_errno;
    return fail_with(error);
}

int heaptally_dump(const char *path) {
    return dump(path, false);
}

int heaptally_dump_peak(const char *path) {
    return dump(path, true);
}

int heaptally_reset_peak(void) {
    if (!is_running())
        return fail_with(ENOTSUP);
    uint64_t now_ns = ledger_clock_ns();
    if (!sampler_lock_all())
        return fail_with(EDEADLK);
    peak_reset(now_ns);
    mappings_reset_peak_locked(now_ns);
    sampler_unlock_all();
    return 0;
}

size_t heaptally_rate(void) {
    return is_running() ? sampler_rate() : 0;
}

int heaptally_set_rate(size_t bytes) {
    if (bytes > RATE_MAX || !is_running())
        return fail_with(bytes > RATE_MAX ? EINVAL : ENOTSUP);
    sampler_set_rate(bytes);
    return 0;
}

int heaptally_label_push(const char *key, const char *value) {
    return fail_with(labels_push(key, value));
}

void heaptally_label_pop(void) {
    labels_pop();
}

// Captured labels are a label list.
heaptally_labels *heaptally_labels_capture(void) {
    own_allocations_begin();
    char *list = malloc(labels_flat_size(false) + sizeof(uint64_t));
    own_allocations_end();
    if (list)
        labels_flatten(list, NULL);
    return (heaptally_labels *)list;
}

void heaptally_labels_free(heaptally_labels *labels) {
    free(labels);
}

int heaptally_labels_adopt(const heaptally_labels *labels) {
    return fail_with(labels_adopt(labels ? (const char *)labels : ""));
}
