// What differs from one profile store to another.
#pragma once

#include "tools/agent/push/push_settings.h"
#include "tools/agent/trim.h"
#include "tools/base/failure.h"

enum report_kind {
    REPORT_USUAL,
    REPORT_LAST_HEAP, // of a process that was killed
    REPORT_BRIEF_RUN, // of a process that exited before its first push; it gets no pid label
    REPORT_TIME,      // no heap, but a recording of time
};

// One process's heap: what is live at a moment, and what was allocated in the time up to it.
struct heap_report {
    struct sites sites;
    int64_t time_ns, duration_ns;
    enum report_kind kind;
    enum record_kind time_kind; // only for REPORT_TIME
};

#define MAX_REQUESTS_PER_REPORT 2

struct request_bodies {
    struct encoded items[MAX_REQUESTS_PER_REPORT];
    size_t count;
};

struct retry_rules {
    uint64_t first_delay_ns, longest_delay_ns;
    double growth;
    // A request that got no answer may have been counted, so only a store that sooner or later
    // drops a repeat gets it again.
    bool resends_unanswered;
    size_t most_at_once; // requests on their way
};

struct protocol {
    const char *name, *content_type;
    struct retry_rules retries;
    bool reads_environment; // for credentials
    // Holds the settings to the store's rules.
    bool (*check)(const struct push_settings *settings, struct failure *failure);
    // The path that follows the user's URL. The caller frees it.
    char *(*path)(const struct push_settings *settings);
    // Rewrites a profile's labels as the store needs them. May be NULL.
    void (*fit_labels)(const struct push_settings *settings, struct profile *profile);
    void (*encode)(const struct push_settings *settings, const struct heap_report *report,
                   struct request_bodies *bodies);
};

extern const struct protocol PYROSCOPE_PROTOCOL, CLOUD_PROFILER_PROTOCOL;

#define MAX_REPORT_LABELS (MAX_USER_LABELS + 5)

// The labels that tell a report's source: the user's, then the version, and the instance, program,
// pid and state of the process, unless the user gave those. The texts last as long as both
// arguments. Returns their number.
size_t report_labels(const struct push_settings *settings, const struct profile *profile,
                     enum report_kind kind, struct push_label labels[MAX_REPORT_LABELS]);

// Whether all of `text` fits a POSIX extended regular expression that has its own ^ and $.
bool follows_rule(const char *text, const char *pattern);
