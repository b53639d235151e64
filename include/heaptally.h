/*
 * heaptally's API. docs/api.md has examples.
 *
 * Link with `pkg-config --cflags --libs heaptally`. Or define HEAPTALLY_OPTIONAL before including
 * this file and link nothing: the calls then work when libheaptally.so is preloaded, and otherwise
 * fail with ENOSYS or do nothing.
 *
 * An int result is 0, or -1 with errno set; a pointer is NULL with errno set. ENOTSUP means that
 * the library is loaded but the profiler could not start. Every function may be called from any
 * thread, and none from a signal handler, where it may fail with EDEADLK.
 */
#ifndef HEAPTALLY_H
#define HEAPTALLY_H

#include <stddef.h>
#include <stdint.h>

#ifdef HEAPTALLY_OPTIONAL
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct heaptally_snapshot heaptally_snapshot;
typedef struct heaptally_site heaptally_site;
typedef struct heaptally_periodic heaptally_periodic;
typedef struct heaptally_labels heaptally_labels;

typedef enum heaptally_type {
    HEAPTALLY_ALLOC_OBJECTS, /* allocated since the start, freed or not */
    HEAPTALLY_ALLOC_SPACE,
    HEAPTALLY_INUSE_OBJECTS, /* live now */
    HEAPTALLY_INUSE_SPACE
} heaptally_type;

#ifdef HEAPTALLY_OPTIONAL
/* dlsym and not weak symbols, which stay null in a program that is built without PIE. */
static inline void *heaptally_find_(void **cache, const char *name) {
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found) {
        found = dlsym(NULL, name); /* NULL is RTLD_DEFAULT, which needs _GNU_SOURCE */
        if (!found) {
            (void)dlerror();
            found = (void *)cache;
        }
        __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    }
    return found == (void *)cache ? NULL : found;
}
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists */
#define HEAPTALLY_FORWARD_(type, name, parameters, if_present, if_absent) \
    static inline type name parameters {                                  \
        static void *cache;                                               \
        void *found = heaptally_find_(&cache, #name);                     \
        type(*call) parameters;                                           \
        memcpy(&call, &found, sizeof call);                               \
        if (found) {                                                      \
            if_present;                                                   \
        }                                                                 \
        if_absent;                                                        \
    }                                                                     \
    struct heaptally_snapshot /* takes the semicolon */
#define HEAPTALLY_FUNCTION_(type, name, parameters, arguments, absent) \
    HEAPTALLY_FORWARD_(type, name, parameters, return call arguments, errno = ENOSYS; return absent)
#define HEAPTALLY_PROCEDURE_(name, parameters, arguments) \
    HEAPTALLY_FORWARD_(void, name, parameters, call arguments, return )
#else
#define HEAPTALLY_FUNCTION_(type, name, parameters, arguments, absent) \
    __attribute__((visibility("default"))) type name parameters
#define HEAPTALLY_PROCEDURE_(name, parameters, arguments) \
    __attribute__((visibility("default"))) void name parameters
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* clang-format off */
/* Each entry reads: result, name, (parameters), (arguments), the result without the library. */

/* Dumps ---------------------------------------------------------------------------------------- */

/* Writes a profile to `path`, replacing a file of that name. NULL takes the next name from
 * HEAPTALLY_OUT. */
HEAPTALLY_FUNCTION_(int, heaptally_dump, (const char *path), (path), -1);

/* The same for the heap as it was at its high-water mark. */
HEAPTALLY_FUNCTION_(int, heaptally_dump_peak, (const char *path), (path), -1);

/* Lowers the high-water mark to what is live now. */
HEAPTALLY_FUNCTION_(int, heaptally_reset_peak, (void), (), -1);

/* The sampling rate ---------------------------------------------------------------------------- */

/* The mean bytes between samples: 1 records every allocation, 0 none. */
HEAPTALLY_FUNCTION_(size_t, heaptally_rate, (void), (), 0);

/* The calling thread follows at once, and any other within 1 MiB of its own allocation. Nothing
 * recorded so far is lost. EINVAL above 4 GiB. */
HEAPTALLY_FUNCTION_(int, heaptally_set_rate, (size_t bytes), (bytes), -1);

/* Labels --------------------------------------------------------------------------------------- */

/* Labels what this thread allocates until the matching pop. Both strings are copied. An inner value
 * hides an outer one of the same key, and an empty value only hides. Every push needs its pop, even
 * one that failed: EINVAL for NULL or an empty key, E2BIG past 32 levels or 2,048 bytes in all. */
HEAPTALLY_FUNCTION_(int, heaptally_label_push, (const char *key, const char *value),
                    (key, value), -1);
HEAPTALLY_PROCEDURE_(heaptally_label_pop, (void), ());

/* Copies this thread's labels, for work that goes on elsewhere. The copy never changes, so any
 * number of threads may adopt it. Free it with heaptally_labels_free, which accepts NULL. */
HEAPTALLY_FUNCTION_(heaptally_labels *, heaptally_labels_capture, (void), (), NULL);
HEAPTALLY_PROCEDURE_(heaptally_labels_free, (heaptally_labels *labels), (labels));

/* One push that puts `labels` in the place of all this thread's own, until heaptally_label_pop.
 * They are copied, so they may be freed straight away. NULL stands for no labels. */
HEAPTALLY_FUNCTION_(int, heaptally_labels_adopt, (const heaptally_labels *labels), (labels), -1);

/* Snapshots ------------------------------------------------------------------------------------ */

/* Copies the profile as it is now. A snapshot never changes, and its memory is not profiled. Free
 * it with heaptally_snapshot_free, which accepts NULL and ends every site and string read from it. */
HEAPTALLY_FUNCTION_(heaptally_snapshot *, heaptally_snapshot_take, (void), (), NULL);
HEAPTALLY_PROCEDURE_(heaptally_snapshot_free, (heaptally_snapshot *snapshot), (snapshot));

HEAPTALLY_FUNCTION_(uint64_t, heaptally_snapshot_total,
                    (const heaptally_snapshot *snapshot, heaptally_type type), (snapshot, type), 0);

/* Writes the snapshot as heaptally_dump would. */
HEAPTALLY_FUNCTION_(int, heaptally_snapshot_write,
                    (const heaptally_snapshot *snapshot, const char *path), (snapshot, path), -1);

/* Encodes it as a gzipped pprof file in memory. The caller passes `*bytes` to free(). */
HEAPTALLY_FUNCTION_(int, heaptally_snapshot_encode,
                    (const heaptally_snapshot *snapshot, void **bytes, size_t *size),
                    (snapshot, bytes, size), -1);

/* A site is a stack with a set of labels. Sites come in order of live bytes, the largest first. */
HEAPTALLY_FUNCTION_(size_t, heaptally_snapshot_site_count, (const heaptally_snapshot *snapshot),
                    (snapshot), 0);
HEAPTALLY_FUNCTION_(const heaptally_site *, heaptally_snapshot_site,
                    (const heaptally_snapshot *snapshot, size_t index), (snapshot, index), NULL);

HEAPTALLY_FUNCTION_(uint64_t, heaptally_site_value,
                    (const heaptally_site *site, heaptally_type type), (site, type), 0);

/* Frame 0 called malloc or operator new. A name is the linker's (not demangled), or
 * "module+0xoffset" where there is none. An address lies inside the call instruction. */
HEAPTALLY_FUNCTION_(size_t, heaptally_site_depth, (const heaptally_site *site), (site), 0);
HEAPTALLY_FUNCTION_(const char *, heaptally_site_function,
                    (const heaptally_site *site, size_t frame), (site, frame), NULL);
HEAPTALLY_FUNCTION_(uintptr_t, heaptally_site_address,
                    (const heaptally_site *site, size_t frame), (site, frame), 0);

/* The value of one of the site's labels; ENOENT if it has none with that key. */
HEAPTALLY_FUNCTION_(const char *, heaptally_site_label,
                    (const heaptally_site *site, const char *key), (site, key), NULL);

/* Periodic snapshots --------------------------------------------------------------------------- */

/* Calls `on_snapshot` every `interval_ms` on a thread of its own, with a snapshot that lasts for
 * the call. A call that overruns skips the turns that it missed. A forked child has no such
 * thread, but may still stop the handle. */
HEAPTALLY_FUNCTION_(heaptally_periodic *, heaptally_periodic_start,
                    (unsigned interval_ms,
                     void (*on_snapshot)(const heaptally_snapshot *, void *), void *context),
                    (interval_ms, on_snapshot, context), NULL);

/* Waits for a running call and frees the handle. It may be called from that call. Accepts NULL. */
HEAPTALLY_PROCEDURE_(heaptally_periodic_stop, (heaptally_periodic *periodic), (periodic));

/* clang-format on */

/* Labels the rest of the enclosing block: HEAPTALLY_LABEL_SCOPE("tenant", name); */
#define HEAPTALLY_LABEL_SCOPE(key, value) HEAPTALLY_SCOPE_AT_(__COUNTER__, key, value)
#define HEAPTALLY_SCOPE_AT_(number, key, value) HEAPTALLY_SCOPE_NAMED_(number, key, value)
#define HEAPTALLY_SCOPE_NAMED_(number, key, value)                                        \
    __attribute__((cleanup(heaptally_scope_end_), unused)) int heaptally_scope_##number = \
        heaptally_label_push(key, value)

static inline void heaptally_scope_end_(const int *scope) {
    (void)scope;
    heaptally_label_pop();
}

#ifdef __cplusplus
}

namespace heaptally {

/* Labels what this thread allocates while the guard lives. */
class label_guard {
  public:
    label_guard(const char *key, const char *value) {
        heaptally_label_push(key, value);
    }
    explicit label_guard(const heaptally_labels *labels) {
        heaptally_labels_adopt(labels);
    }
    ~label_guard() {
        heaptally_label_pop();
    }
    label_guard(const label_guard &) = delete;
    label_guard &operator=(const label_guard &) = delete;
};

} /* namespace heaptally */
#endif

#endif
