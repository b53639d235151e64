// A pattern that a user gives for names: a regular expression, or a name copied from a report.
//
// Many printed names mean something else as a regular expression, or are none at all:
// `postgres+0x5c785f`, `operator new[]`, `main.(*Cache).Put`, `[cut]`. So a pattern also matches a
// name that equals it, or that equals one of its parts between `|`.
// One thread may use a pattern at a time. Nothing here prints or exits.
#pragma once

#include "tools/base/pattern.h"

// Returns NULL on failure. Text that is no regular expression fails only if it could be no name.
struct name_pattern *name_pattern_new(const char *text, enum match_extent extent,
                                      struct failure *failure);
void name_pattern_free(struct name_pattern *pattern); // accepts NULL

// Whether the text, as a regular expression, might fail to match a name that it spells out. If not,
// a caller need not work out printed names for it. Accepts NULL.
bool name_pattern_may_be_literal(const struct name_pattern *pattern);

// Call this with every name before matching any. If the pattern turns out to be one of them, it
// stops being a regular expression: `operator||` would match everything. Accepts NULL.
void name_pattern_consider(struct name_pattern *pattern, const char *name);

// NULL matches nothing.
bool name_pattern_matches(struct name_pattern *pattern, const char *name);
// The same without the regular expression, for names that pprof's filters do not see. A pattern
// that holds "0x" is meant for the names of addresses, so it keeps its regular expression here too.
bool name_pattern_spells(struct name_pattern *pattern, const char *name);

// Whether it has matched anything yet.
bool name_pattern_has_matched(const struct name_pattern *pattern);
// As pattern_gave_up. Accepts NULL.
bool name_pattern_gave_up(const struct name_pattern *pattern);
