// The one way in which a command turns an argument into a profile.
#pragma once

#include "tools/analysis/filter/filter.h"
#include "tools/proc/symbols/symbolize.h"

struct load_options {
    struct filter filter;
    bool peak;           // the heap at its high-water mark, which an ordinary dump does not hold
    bool all;            // the sum of a service's processes, as service_load.h describes
    bool is_one_of_many; // that are taken together, so it needs no warning of other processes
    struct symbolize_options symbols; // the filters see what this adds
};

// `argument` is a file, "-" for standard input, a directory, which stands for its latest dump, or
// the id of a running process.
// The format is told by content. Function names come demangled, and drop_frames and the filters
// have been applied. It neither prints nor exits: on failure it returns NULL, and the message
// starts with the file's name.
struct profile *load_profile(const char *argument, const struct load_options *options,
                             struct failure *failure);
// It also says, once, if a filter matched nothing, and warns of processes that only --all would
// show.
struct profile *load_profile_or_die(const char *argument, const struct load_options *options);
// The same for several that are wanted at once. Debug information that they share is read once.
void load_profiles_or_die(char *const *arguments, size_t count, const struct load_options *options,
                          struct profile **profiles);
// Does to profiles that were loaded unprepared what load_profiles_or_die would have done.
void prepare_profiles_or_die(struct profile **profiles, size_t count, const char *name,
                             const struct load_options *options);
// Applies filters to a profile that was loaded without them, and says so likewise.
void filter_or_die(struct profile *profile, const char *name, const struct filter *filter);
// Its two steps, for a report in which a filter need match in only one of several profiles. The
// first returns the filters that matched nothing.
filter_set filter_quietly_or_die(struct profile *profile, const struct filter *filter);
void mention_idle_filters(filter_set idle, const char *name);

// These give the profile as its source has it: not demangled, and with nothing dropped.
struct profile *load_unprepared(const char *argument, const struct load_options *options,
                                struct failure *failure);
struct profile *load_file(const char *path, bool peak, struct failure *failure);
struct profile *load_unprepared_or_die(const char *argument, bool peak);

// The first step alone: a file's bytes, gzipped or not, as they are. The message names no file.
struct profile *decode_profile(const void *bytes, size_t size, struct failure *failure);

// What messages call an argument.
const char *input_name(const char *argument);
