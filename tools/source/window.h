// --seconds and --rate: a profile of what running processes allocate from now on, for a while.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

struct window_options {
    uint64_t duration_ns, rate;
    bool is_given, has_rate;
};

bool window_check(const struct window_options *options, struct failure *failure);

// `argument` names a process, or with `all` a service, whose new workers are taken in as they come.
// Ctrl-C ends the wait early. The profile is unprepared, as load.h has it. NULL on failure.
struct profile *window_watch(const char *argument, const struct window_options *options, bool all,
                             struct failure *failure);
