// The language of pprof's tagfocus and tagignore; docs/commands.md describes it.
#pragma once

#include "dump/profile.h"
#include "tools/base/failure.h"

// Keeps the samples that match `text`, or those that do not.
bool label_filter_apply(struct profile *profile, const char *text, bool keeps_matches,
                        bool *has_matched, struct failure *failure);

// The unit of a numeric label, which pprof takes from the key if the label states none.
const char *label_unit(const struct profile *profile, const struct profile_label *label);
