// From an argument to one profile. series.h gives several, and window.h a stretch of time.
//
// An argument is a file, "-" for standard input, a directory, which stands for its latest dump, or
// the id of a running process. Nothing in this folder exits. On failure the result is NULL or
// false, and the message starts with the argument's name.
#pragma once

#include "tools/analysis/filter/filter.h"
#include "tools/proc/symbols/symbolize.h"
#include "tools/source/read_file.h"

#include <sys/types.h>

struct load_options {
    struct filter filter;
    bool peak; // the heap at its high-water mark
    bool all;  // the sum of a process and its descendants, or of each one's latest dump
    struct symbolize_options symbols; // the filters see what this adds
};

// Ready for a report: function names come demangled, and drop_frames and the filters have been
// applied. It warns of processes that only --all would show.
struct profile *load_profile(const char *argument, const struct load_options *options,
                             struct failure *failure);

// The steps of that. The first gives the profile as its source has it.
struct profile *load_unprepared(const char *argument, const struct load_options *options,
                                struct failure *failure);
bool prepare_profile(struct profile *profile, const char *name, const struct load_options *options,
                     struct failure *failure);
// Says on stderr, once, if a filter matches nothing.
bool filter_profile(struct profile *profile, const char *name, const struct filter *filter,
                    struct failure *failure);

// For several profiles, in which a filter need match only once: prepare_profile with a symbolizer
// that they share, and which gives the filters that matched nothing instead of saying so.
bool prepare_quietly(struct profile *profile, const char *name, struct symbolizer *symbolizer,
                     const struct filter *filter, filter_set *idle, struct failure *failure);
void mention_idle_filters(filter_set idle, const char *name);

// Without --all a report shows one process, and must not pass for that of its whole service. This
// gives the profile that came from `argument` a warning if others are in sight: the descendants of
// a pid, the children that a dump tells of, or other dumps in a directory from `since_ns` on.
void warn_of_other_processes(struct profile *profile, const char *argument, int64_t since_ns);
void warn_of_descendants(struct profile *profile, pid_t pid);
