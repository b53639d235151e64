// --seconds and --rate: a profile of what running processes allocate from now on, for a while.
#pragma once

#include "dump/profile/profile.h"
#include "tools/cli/command.h"

struct window_options {
    uint64_t duration_ns, rate;
    bool is_given, has_rate;
};

// clang-format off
#define WINDOW_FLAGS(window)                                                                       \
    {"seconds", &FLAG_DURATION, &(window)->duration_ns, "TIME",                                    \
     .help = "wait this long, and keep only what was allocated meanwhile",                         \
     .given = &(window)->is_given},                                                                \
    {"rate", &FLAG_SIZE, &(window)->rate, "BYTES",                                                 \
     .help = "sample at this rate during --seconds", .given = &(window)->has_rate}
// clang-format on

void window_check_or_die(const struct window_options *options);

// `source` names a process, or with `all` a service. Ctrl-C ends the wait early. The profile is
// unprepared, as tools/source/load.h has it.
struct profile *window_watch_or_die(const char *source, const struct window_options *options,
                                    bool all);
