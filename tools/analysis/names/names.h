// Turns a profile's samples into stacks of names, as reports show them. Frames with equal names
// get equal numbers. Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"

#define NAME_NO_LABEL "(none)"     // the group of samples that lack the label
#define NAME_NO_STACK "[no stack]" // for formats in which every sample needs a frame

#define NAME_GLIB_POOLS "[GLib's pools]" // whose stacks are those of a block's first user

// More frames to pass over, as a pattern of whole names. Each namer notes here what came of it.
struct fold {
    const char *pattern;
    bool was_tried, has_matched;
};

typedef ARRAY(struct fold) fold_list;

// A zeroed one gives the default names.
struct naming {
    bool raw;              // pprof's names: no frame is passed over, and no suffix removed
    bool lines;            // "function file:line", where the profile knows them
    bool own;              // pass over every library, up to the program's executable or script
    bool passes_installed; // pass over installed code, up to named code that is the user's own
    bool extensions;       // start at the native code that a Python function called, if any
    bool traces; // puts a key at the head of each stack, so that each whole stack is a row
    bool skips_found_inlines; // so that a profile with lines has the rows that it had without
    const char *group_label;  // puts this label's value at the head of each stack
    fold_list folds;
};

struct named_stack {
    const uint32_t *names; // the row's own first, then its callers; inlined functions included
    size_t count;          // 0 for a sample with no stack, which belongs to no row
};

// What reports may do with a frame, at its place in a stack. A stack starts at the innermost frame
// that may name a row. One that has no such frame keeps all that it has.
enum frame_use {
    FRAME_NAMES_ROW,
    FRAME_CALLER_ONLY, // a wrapper or library code: shown only as a caller of the row's frame
    FRAME_FOLDED,      // left out wherever it stands
    FRAME_USE_COUNT
};

struct frame_uses {
    const enum frame_use *items; // the innermost frame first; inlined functions included
    size_t count;
};

// The profile's functions should be demangled.  One thread may use a namer at a time, while the
// profile stays as it is.
struct namer *namer_new(const struct profile *profile, const struct naming *naming);
void namer_free(struct namer *namer); // accepts NULL

// The stack lasts until the next call.
struct named_stack namer_stack(struct namer *namer, size_t sample);
// The name of the sample's row, or NULL.
const char *namer_row(struct namer *namer, size_t sample);

// Where a sample's row is. Its text lasts as long as the namer and the profile.
struct row_origin {
    const char *file;         // or NULL
    int64_t line;             // or 0
    bool is_in_name;          // the row's name shows both already
    const char *library_call; // what the row called to allocate, unless that is a mere wrapper
};

struct row_origin namer_origin(struct namer *namer, size_t sample);

// The name of one frame of a location, whether or not stacks pass over it. 0 is the innermost.
uint32_t namer_frame(const struct namer *namer, uint32_t location, uint32_t inlined);
// What namer_stack makes of each of a sample's frames. They last until the next call of either.
struct frame_uses namer_uses(struct namer *namer, size_t sample);

// Names are numbered from 0 up to this count. Their text lasts as long as the namer.
bool namer_groups_by_label(const struct namer *namer);
size_t namer_count(const struct namer *namer);
const char *namer_text(const struct namer *namer, uint32_t name);
// All the names, by the same numbers.
const struct string_table *namer_pool(const struct namer *namer);
