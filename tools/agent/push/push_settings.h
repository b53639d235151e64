// What the user asked of `push`, or of `run --push`.
#pragma once

#include "dump/base/units.h"
#include "tools/agent/trim.h"
#include "tools/base/failure.h"
#include "tools/cli/command.h"
#include "tools/record/record_kind.h"

#define MAX_USER_LABELS 15

struct push_label {
    const char *name, *value;
};

struct push_settings {
    const char *url, *protocol, *project;
    const char *service, *version;
    ARRAY(struct push_label) labels;
    const char *token_file, *basic_auth_file, *tenant_file;
    uint64_t interval_ns, timeout_ns;
    uint64_t max_samples, max_bytes;
    const char *state_folder;
    struct record_kinds kinds;
    bool from_now;
    bool all; // --once takes a whole family, and live memory that was inherited counts once
};

// Pyroscope takes a burst of 2 MB before it throttles.
#define PUSH_DEFAULTS                                                        \
    {                                                                        \
        .interval_ns = 60 * NS_PER_SECOND, .timeout_ns = 10 * NS_PER_SECOND, \
        .max_samples = STORE_MAX_SAMPLES, .max_bytes = STORE_MAX_BYTES       \
    }

extern const struct flag_kind FLAG_PUSH_LABELS; // struct push_settings
extern const char *const PROTOCOL_NAMES[];

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are initializers
// `prefix` goes before the names that `run` has another use for.
#define PUSH_FLAGS(settings, prefix)                                                               \
    {"service", &FLAG_TEXT, &(settings)->service, "NAME",                                          \
     .help = "the name that the store files the profiles under; a push needs it"},                 \
    {"version", &FLAG_TEXT, &(settings)->version, "TEXT", .help = "the service's version"},        \
    {"label", &FLAG_PUSH_LABELS, settings, "KEY=VALUE",                                            \
     .help = "a label for every push; repeat it, or part several with commas"},                    \
    {prefix "interval", &FLAG_DURATION, &(settings)->interval_ns, "TIME",                          \
     .help = "push about this often (default: 1m)"},                                               \
    {"token-file", &FLAG_FILE, &(settings)->token_file, "FILE",                                    \
     .help = "send the bearer token in this file"},                                                \
    {"basic-auth-file", &FLAG_FILE, &(settings)->basic_auth_file, "FILE",                          \
     .help = "send the USER:PASSWORD in this file"},                                               \
    {"tenant-file", &FLAG_FILE, &(settings)->tenant_file, "FILE",                                  \
     .help = "send the tenant id in this file"},                                                   \
    {"protocol", &FLAG_TEXT, &(settings)->protocol, "NAME",                                        \
     "pyroscope (the default), or cloud-profiler (experimental)", .choices = PROTOCOL_NAMES},      \
    {"project", &FLAG_TEXT, &(settings)->project, "ID", .help = "the project, for cloud-profiler"},\
    {"timeout", &FLAG_DURATION, &(settings)->timeout_ns, "TIME",                                   \
     .help = "wait this long for an answer, and retry this long at the end (default: 10s)"},       \
    {"max-samples", &FLAG_COUNT, &(settings)->max_samples, "COUNT",                                \
     .help = "trim a profile to this many samples (default: 16000)"},                              \
    {"max-size", &FLAG_SIZE, &(settings)->max_bytes, "SIZE",                                       \
     .help = "trim a profile to this size, unpacked (default: 1900K)"}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// What holds for every protocol.
bool push_settings_check(const struct push_settings *settings, struct failure *failure);

const char *find_push_label(const struct push_label *labels, size_t count, const char *name);
