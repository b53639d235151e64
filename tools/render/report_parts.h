// The parts that the text and JSON reports have in common.
#pragma once

#include "tools/analysis/answers/selection.h"
#include "tools/analysis/names/callers.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/base/human.h"
#include "tools/render/json.h"
#include "tools/render/table.h"

// Whether intervals say anything: there are some, and the figures are not exact.
bool shows_intervals(const struct measure *measure);

// "9.50 MiB to 12.0 MiB"
struct human human_interval(struct interval interval, const char *unit);
struct human human_change_interval(struct interval interval, const char *unit);

// One line: "redis-server (pid 12) at 2025-01-31 14:05:09 UTC, sampled every 512 KiB".
// `name` stands in for a program that the profile does not name.
void print_origin(FILE *out, const struct measure *measure, const char *name);
// The origin, the total with its interval, what a peak is, and the caveats.
void print_heading(FILE *out, const struct selection *selection);
// All of that but the origin.
void print_selection(FILE *out, const struct selection *selection);
// A line each: the coverage, the notes and the warnings.
void print_caveats(const struct caveats *caveats, FILE *out);
// For a recording of time: the CPU time that it missed, and which thread waits for which.
void print_time_facts(FILE *out, const struct profile *profile);
void print_warning(FILE *out, const char *text);
// Says the profile's warnings on stderr, for a command that writes a file.
void say_warnings(const struct profile *profile);
// Says so if rows were left out.
void print_rows_left_out(FILE *out, size_t count, const char *what);

// Adds " <- caller <- caller" to the last cell.
void table_callers(struct table *table, const struct chain *callers);

// What follows the name of a row, and the note under a table that has such a row.
const char *recycled_mark(bool is_recycled);
void explain_recycled(FILE *out, bool names_holders);

// An object with the type, the unit, the total and its interval, the peak and the warnings.
json_t *json_heading(const struct selection *selection);
// Sets `warnings` and `coverage`, and adds to `notes`.
void json_add_caveats(json_t *document, const struct caveats *caveats);
json_t *json_sentences(const sentence_list *sentences);
// Both are null if there is no interval.
void json_set_interval(json_t *object, const char *low_key, const char *high_key,
                       struct interval interval);
json_t *json_callers(const struct chain *callers);
