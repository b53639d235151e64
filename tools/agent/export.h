// Writes rows of sites as a pprof file that the strictest store accepts: only what the rows use,
// numbered in order, with a name for every frame and nothing but UTF-8.
#pragma once

#include "tools/agent/sites.h"

struct export_form {
    // The columns, less any that the source lacks. A row that is 0 in all is left out.
    enum heap_type first_type, last_type;
    enum heap_type default_type;
    int64_t time_ns, duration_ns;
};

struct encoded {
    void *bytes; // the caller frees it
    size_t size;
};

// The profile as it is.
struct encoded encode_profile(const struct profile *profile);

// For a recording of time: all its columns, and its own times.
struct export_form time_export_form(const struct profile *profile);

bool site_has_values(const struct site *row, const struct export_form *form);
void export_rows(const struct profile *source, const struct site *rows, size_t count,
                 const struct export_form *form, struct encoded *file);
