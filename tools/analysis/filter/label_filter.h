// The language of pprof's tagfocus and tagignore; docs/commands.md describes it.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// Keeps the samples that match `text`, or those that do not.
bool label_filter_apply(struct profile *profile, const char *text, bool keeps_matches,
                        bool *has_matched, struct failure *failure);
