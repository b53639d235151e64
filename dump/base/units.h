// Sizes, times and shares as people type them, for settings and for flags alike.
// Nothing here allocates, locks, depends on the locale or touches errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

// Each takes any letter case and surrounding white space, and on false leaves the result alone.
bool parse_count(const char *text, uint64_t *count);     // 128
bool parse_size(const char *text, uint64_t *bytes);      // 4096, 512k, 512KiB, 1.5 GB
bool parse_duration(const char *text, uint64_t *ns);     // 90 (seconds), 250ms, 5 min, 1h30m
bool parse_share(const char *text, uint64_t *per_mille); // 90%, 90, 0.9
bool parse_switch(const char *text, bool *on);           // 1, yes, true, on, and their opposites
bool parse_signal(const char *text, int *number);        // USR1, SIGUSR1, RTMIN+3, 10; none is 0

// Whether `text`, less surrounding white space, is `word` in any letter case.
bool text_is(const char *text, const char *word);
