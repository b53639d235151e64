// pprof's filters, with its names and meaning. They change a profile in place, and should see
// demangled names. Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// NULL or "" leaves one out.
struct filter {
    const char *focus, *ignore, *hide, *show;
    const char *tagfocus, *tagignore, *tagshow, *taghide;
};

// Has a bit for each filter, in the order of FILTER_NAMES.
typedef unsigned filter_set;
extern const char *const FILTER_NAMES[]; // the flags, without their dashes; it ends with NULL

// Sets `*idle` to the filters that matched nothing.
bool filter_apply(struct profile *profile, const struct filter *filter, filter_set *idle,
                  struct failure *failure);

// Cuts the frames that the profile's own drop_frames names, with all that they called.
bool apply_drop_frames(struct profile *profile, struct failure *failure);

// Removes the samples for which `keep` is false. It sees each under its original index.
void keep_samples(struct profile *profile, bool (*keep)(void *context, size_t sample),
                  void *context);

// Keeps the samples that match `text`, or those that do not. It is in the language of pprof's
// tagfocus and tagignore, which docs/commands.md describes.
bool label_filter_apply(struct profile *profile, const char *text, bool keeps_matches,
                        bool *has_matched, struct failure *failure);
