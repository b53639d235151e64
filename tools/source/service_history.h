// For commands that take a directory as a series: loads the service's sums at several moments,
// ready for a report, as service_series.h chooses them.
#pragma once

#include "tools/analysis/merge/service.h"
#include "tools/source/load.h"

// All return false, with nothing loaded, for an argument that is not a directory with whole dumps
// of heaptally's.

// The two to compare. What the comparison cannot show is in the second one's warnings.
bool load_service_change_or_die(const char *argument, const struct load_options *options,
                                struct profile *profiles[2]);
// Appends at most `limit` moments, the oldest first.
bool load_service_moments_or_die(const char *argument, const struct load_options *options,
                                 size_t limit, profile_list *profiles);
// Loads every moment in turn, and hands it over to `take`.
bool each_service_moment_or_die(const char *argument, const struct load_options *options,
                                void (*take)(void *context, const char *name, struct profile *sum),
                                void *context);
