// The HEAPTALLY_ settings, in one table: the library reads the environment by it, and
// `heaptally run` makes its flags from it. Nothing here allocates, locks or touches errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTING_PREFIX "HEAPTALLY_"
#define RATE_MAX (UINT64_C(4) << 30)
#define DEPTH_MAX 1024
#define DEFAULT_OUT "heaptally.%e.%p.%n.pb.gz"
#define SETTING_LABELS_MAX 1024
#define SETTING_PATH_MAX 4096

struct settings {
    uint64_t rate;
    int signal; // 0 for none
    bool at_exit;
    bool peak;          // the dump at exit shows the high-water mark
    bool thread_stands; // the dump thread is there from the start
    bool thread_names;
    bool mappings, lifetimes;
    bool python;
    bool has_seed;
    uint64_t seed;
    uint64_t exit_pid; // when not 0, only this process dumps at exit
    uint64_t interval_ns;
    uint64_t keep;
    uint64_t depth;
    uint64_t memory_bytes;
    uint64_t growth_bytes;
    uint64_t near_limit_per_mille;
    char labels[SETTING_LABELS_MAX]; // key, NUL, value, NUL, and so on, up to an empty key
    char out[SETTING_PATH_MAX];
    char ledger[SETTING_PATH_MAX];
    char cgroup[SETTING_PATH_MAX];
};

struct setting {
    const char *name;         // after the prefix: "AT_EXIT"
    const char *argument;     // for usage lines: "SIZE"; NULL for a switch
    const char *default_text; // NULL when the setting is off or empty by default
    const char *meaning;
    const char *expected; // completes "expected ...", for a bad value
    // Returns false, and changes nothing, if the text is not a valid value.
    bool (*parse)(const char *text, struct settings *settings);
};

extern const struct setting SETTINGS[];
extern const size_t SETTING_COUNT;

// Fills zeroed settings with the defaults.
void settings_set_defaults(struct settings *settings);
