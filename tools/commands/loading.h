// What most commands start with.
#pragma once

#include "tools/base/message.h"
#include "tools/source/load.h"

static inline struct profile *load_profile_or_die(const char *argument,
                                                  const struct load_options *options) {
    struct failure failure;
    return result_or_die(load_profile(argument, options, &failure), &failure);
}
