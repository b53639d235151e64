// Flags that mean the same on every command. Each macro stands for entries of a flag table, and
// takes the address of the static variable that they set. FILTER_FLAGS goes last.
#pragma once

#include "tools/analysis/filter/filter.h"
#include "tools/analysis/names/names.h"
#include "tools/base/text_list.h"
#include "tools/cli/command.h"

#define DEFAULT_ROWS 20

extern const char *const HEAP_TYPE_NAMES[];
extern const struct flag_kind FLAG_PATTERN;      // const char *: a regular expression, given once
extern const struct flag_kind FLAG_FOLDS;        // fold_list
extern const struct flag_kind FLAG_SEARCH_PATHS; // text_list of folders or files that exist

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are initializers

// const char *, for choose_measure
#define TYPE_FLAG(type)                                                                            \
    {"type", &FLAG_TEXT, type, "TYPE",                                                             \
     "what to count: inuse_space (the default), inuse_objects, alloc_space, alloc_objects, "       \
     "pinned_space, peak_space, mapped_space, mapped_resident, freed_objects or "                  \
     "temporary_objects; in a recording of time, samples or another of its types",                 \
     .letter = 't', .choices = HEAP_TYPE_NAMES}

// struct row_limit
#define ROWS_FLAG(limit)                                                                           \
    {"rows", &FLAG_COUNT, &(limit)->rows, "ROWS",                                                  \
     "show this many rows, or 0 for all (default: 20 in a table, all in JSON)",                    \
     .letter = 'n', .given = &(limit)->is_given}

// const char *, for output_open_or_die
#define OUTPUT_FLAG(path)                                                                          \
    {"output", &FLAG_FILE, path, "FILE", "write to this file; - is standard output", .letter = 'o'}

// bool
#define JSON_FLAG(json) {"json", &FLAG_SWITCH, json, .help = "print JSON"}

// bool, for load_options
#define PEAK_FLAG(peak)                                                                            \
    {"peak", &FLAG_SWITCH, peak,                                                                   \
     .help = "take the heap at its high-water mark"}

// bool, for load_options
#define ALL_FLAG(all)                                                                              \
    {"all", &FLAG_ALL, all,                                                                        \
     .help = "take a process with its descendants, each process's latest dump in a directory or, " \
             "with neither, every profiled process"}

// struct window_options
#define WINDOW_FLAGS(window)                                                                       \
    {"seconds", &FLAG_DURATION, &(window)->duration_ns, "TIME",                                    \
     .help = "wait this long, and keep only what was allocated meanwhile",                         \
     .given = &(window)->is_given},                                                                \
    {"rate", &FLAG_SIZE, &(window)->rate, "BYTES",                                                 \
     .help = "sample at this rate during --seconds", .given = &(window)->has_rate}

// struct naming
#define NAMING_FLAGS(naming)                                                                       \
    {"own", &FLAG_SWITCH, &(naming)->own,                                                          \
     .help = "name each row for the first frame in the program's own executable or script"},       \
    {"raw", &FLAG_SWITCH, &(naming)->raw,                                                          \
     .help = "name rows as pprof does, and pass over no allocation wrapper"},                      \
    {"fold", &FLAG_FOLDS, &(naming)->folds, "REGEX",                                         \
     .help = "also pass over functions whose whole name matches; may be repeated"}

// struct symbolize_options
#define DEBUG_DIR_FLAG(symbols)                                                                    \
    {"debug-dir", &FLAG_SEARCH_PATHS, &(symbols)->debug_dirs, "DIR",                               \
     .help = "look for binaries and debug files anywhere under here; may be repeated"}

#define GROUP_FLAG(naming)                                                                         \
    {"by", &FLAG_TEXT, &(naming)->group_label, "LABEL",                                            \
     .help = "make a row for each value of this label"}

// struct filter
#define FILTER_FLAGS(filter)                                                                       \
    {"focus", &FLAG_PATTERN, &(filter)->focus, "REGEX",                                            \
     .help = "keep only stacks with a function, file or module that matches",                      \
     .heading = "Filters, as in pprof"},                                                           \
    {"ignore", &FLAG_PATTERN, &(filter)->ignore, "REGEX",                                          \
     .help = "drop stacks with a frame that matches"},                                             \
    {"hide", &FLAG_PATTERN, &(filter)->hide, "REGEX", .help = "remove the frames that match"},     \
    {"show", &FLAG_PATTERN, &(filter)->show, "REGEX",                                              \
     .help = "remove the frames that do not match"},                                               \
    {"tagfocus", &FLAG_PATTERN, &(filter)->tagfocus, "LABEL",                                      \
     .help = "keep only samples with such a label: tenant=acme, bytes=1mb:"},                      \
    {"tagignore", &FLAG_PATTERN, &(filter)->tagignore, "LABEL",                                    \
     .help = "drop samples with such a label"},                                                    \
    {"tagshow", &FLAG_PATTERN, &(filter)->tagshow, "REGEX",                                        \
     .help = "remove the labels whose key does not match"},                                        \
    {"taghide", &FLAG_PATTERN, &(filter)->taghide, "REGEX",                                        \
     .help = "remove the labels whose key matches"}

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

struct row_limit {
    uint64_t rows;
    bool is_given;
};

// What a report takes besides its answer.
struct report_form {
    struct row_limit limit;
    bool json;
};

// How many of `count` rows to print.
size_t rows_to_show(struct row_limit limit, bool is_json, size_t count);
