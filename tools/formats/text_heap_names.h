// The table of names that `jeprof --raw` and ClickHouse put in front of a text heap profile.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/key_table.h"
#include "tools/formats/text_scan.h"

// Takes the table off the front, with the heading of the profile that follows it. Returns the
// table's lines, or none if there is no table.
struct text_lines text_heap_take_names(struct text_lines *file);

// Names the profile's locations, which `by_address` numbers by their addresses.
// Returns what is wrong with the table, or NULL.
const char *text_heap_apply_names(struct profile *profile, const struct key_table *by_address,
                                  struct text_lines table);
