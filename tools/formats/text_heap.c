// jemalloc:                              gperftools, and Go's debug=1:
//
//   heap_v2/RATE                           heap profile: COUNTS @ KIND/RATE
//     t*: COUNTS     totals                COUNTS @ ADDRESS ADDRESS ...
//   @ ADDRESS ADDRESS ...
//     t*: COUNTS     the stack's
//     t0: COUNTS     one thread's share
//
// COUNTS is "objects: bytes [objects: bytes]": in use, then ever allocated. A memory map follows.
#include "tools/formats/text_heap.h"

#include "dump/profile/kinds.h"
#include "tools/base/input_limits.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/formats/text_heap_maps.h"
#include "tools/formats/text_heap_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NO_MAP "the file has no memory map, so its addresses cannot be named"

// The entry points of an allocator that is linked into the program, where no mapping tells its
// frames from the program's.
#define ALLOCATOR_FUNCTIONS                                                                      \
    "(_rjem_)?(je_|tc_)?(malloc|calloc|realloc|memalign|posix_memalign|aligned_alloc|p?valloc|"  \
    "mallocx|rallocx|do_rallocx|malloc_default|prof_backtrace|prof_tctx_create|prof_alloc_prep)" \
    "|tc_new(array)?(_aligned)?(_nothrow)?|tcmalloc::.*|operator new(\\[\\])?"                   \
    "|newImpl|fallback_impl|fallbackNewImpl"

// What google-pprof assumes of a file that is sampled and does not say how finely.
enum { UNSTATED_RATE = 128 * 1024 };

struct pair {
    uint64_t objects, bytes;
};

struct counts {
    struct pair in_use, allocated;
};

struct reader {
    struct text_lines lines;
    struct text_lines names; // the table in front of the profile; empty if there is none
    struct profile *profile;
    bool is_jemalloc, has_allocated;
    bool is_from_go; // which never writes a memory map
    double rate;     // 0 if the counts are exact
    struct counts stated_totals;
    uint64_t in_use_in_rows, allocated_in_rows; // bytes, as the file has them
    struct key_table locations;
    ARRAY(uint32_t) stack;
    bool stack_awaits_counts;
    double remainders[HEAP_TYPE_COUNT], totals[HEAP_TYPE_COUNT];
};

bool is_text_heap(const void *start, size_t size) {
    struct text_lines lines = text_lines_of(start, size);
    struct text line;
    text_heap_take_names(&lines);
    return next_line(&lines, &line) &&
           (take_literal(&line, "heap_v2/") || take_literal(&line, "heap profile:"));
}

static bool take_pair(struct text *line, struct pair *pair) {
    return take_decimal(line, &pair->objects) && take_literal(line, ":") &&
           take_decimal(line, &pair->bytes);
}

static bool take_counts(struct text *line, struct counts *counts) {
    return take_pair(line, &counts->in_use) && take_literal(line, "[") &&
           take_pair(line, &counts->allocated) && take_literal(line, "]");
}

static void add_types(struct reader *reader, const char *live_bytes_type) {
    struct profile *profile = reader->profile;
    const struct kind *live_bytes = kind_named(live_bytes_type);
    if (reader->has_allocated) {
        profile_add_kind(profile, &KINDS[HEAP_ALLOC_OBJECTS]);
        profile_add_kind(profile, &KINDS[HEAP_ALLOC_SPACE]);
    }
    profile_add_kind(profile, kind_named(live_bytes->counted_by));
    profile_add_kind(profile, live_bytes);
    profile->default_type = profile_intern(profile, live_bytes->name);
    profile_set_heap_period(profile, reader->rate > 1 ? (int64_t)reader->rate : 1);
    profile->drop_frames = profile_intern(profile, ALLOCATOR_FUNCTIONS);
}

static const char *read_jemalloc_header(struct reader *reader, struct text line) {
    uint64_t rate;
    if (!take_decimal(&line, &rate) || line.at != line.end || rate > INT64_MAX / 2)
        return "expected a sampling rate after heap_v2/";
    if (!next_line(&reader->lines, &line) || !take_literal(&line, "t*:") ||
        !take_counts(&line, &reader->stated_totals))
        return "expected the totals, as in 't*: 1: 64 [0: 0]'";
    reader->is_jemalloc = true;
    reader->rate = (double)rate;
    reader->has_allocated = reader->stated_totals.allocated.objects > 0; // prof_accum:true
    add_types(reader, "inuse_space");
    return NULL;
}

static const char *read_gperftools_header(struct reader *reader, struct text line) {
    struct counts *totals = &reader->stated_totals;
    if (!take_counts(&line, totals) || !take_literal(&line, "@"))
        return "expected a header such as 'heap profile: 1: 64 [1: 64] @ heapprofile'";
    if (take_literal(&line, "growth")) { // what made the heap grow, whether still in use or not
        add_types(reader, "space");
        return NULL;
    }
    uint64_t rate = 0;
    if (take_literal(&line, "heapprofile")) {
        reader->has_allocated = true;
    } else if (take_literal(&line, "heap_v2") || take_literal(&line, "heapz_v2")) {
        // This sampler forgets what is freed, and writes the in-use pair twice.
        reader->has_allocated = totals->allocated.bytes > totals->in_use.bytes;
        if (!take_literal(&line, "/") || !take_decimal(&line, &rate) || rate == 0)
            rate = UNSTATED_RATE;
    } else if (take_literal(&line, "heap/") && take_decimal(&line, &rate)) {
        reader->has_allocated = totals->allocated.bytes > totals->in_use.bytes;
        rate /= 2; // it states the longest interval, not the mean
        reader->is_from_go = true;
    } else {
        return "this kind of heap profile is not known";
    }
    if (line.at != line.end || rate > INT64_MAX / 2)
        return "expected a sampling rate at the end of the header";
    reader->rate = (double)rate;
    add_types(reader, "inuse_space");
    return NULL;
}

static const char *read_stack(struct reader *reader, struct text line) {
    reader->stack.count = 0;
    for (uint64_t return_address; take_hex(&line, &return_address);) {
        if (reader->stack.count == INPUT_MAX_DEPTH)
            return "a stack is deeper than the limit";
        *APPEND(reader->stack) = location_of_address(reader->profile, &reader->locations,
                                                     return_address - (return_address > 0));
    }
    if (reader->profile->locations.count > INPUT_MAX_LOCATIONS)
        return "there are more addresses than the limit";
    return line.at == line.end ? NULL : "expected only addresses after '@'";
}

// Carries what rounding leaves over on to the next row, so that a column adds up to the total of
// the allocators' own tools, which sum in floating point.
static int64_t round_with_carry(double amount, double *remainder) {
    double rounded = amount > 0 ? fmax(round(amount + *remainder), 0) : 0;
    *remainder += amount - rounded;
    return (int64_t)rounded;
}

// Fills two columns. False if the profile's total would overflow.
static bool unsample(struct reader *reader, struct pair pair, size_t column,
                     struct profile_value *values) {
    double size = pair.objects ? (double)pair.bytes / (double)pair.objects : 0;
    double scale = reader->rate > 0 && size > 0 ? -1 / expm1(-size / reader->rate) : 1;
    const double amounts[] = {(double)pair.objects * scale, (double)pair.bytes * scale};
    const double sizes[] = {1, size};
    for (size_t i = 0; i < COUNT_OF(amounts); i++, column++) {
        reader->totals[column] += amounts[i];
        if (!(reader->totals[column] < 0x1p62))
            return false;
        values[column].amount = round_with_carry(amounts[i], &reader->remainders[column]);
        values[column].variance = amounts[i] * sizes[i] * (scale - 1);
    }
    return true;
}

static const char *add_row(struct reader *reader, struct counts counts) {
    struct profile *profile = reader->profile;
    if (profile->frames.count + reader->stack.count > INPUT_MAX_FRAMES)
        return "there are more frames than the limit";
    struct profile_value values[HEAP_TYPE_COUNT];
    if ((reader->has_allocated && !unsample(reader, counts.allocated, 0, values)) ||
        !unsample(reader, counts.in_use, profile->types.count - 2, values))
        return "the counts are too large to add up";
    reader->in_use_in_rows += counts.in_use.bytes;
    reader->allocated_in_rows += counts.allocated.bytes;
    struct profile_sample sample = {
        .frames = profile_add_frames(profile, reader->stack.items, reader->stack.count)};
    profile_add_sample(profile, sample, values);
    return NULL;
}

static const char *read_jemalloc_line(struct reader *reader, struct text line) {
    struct counts counts;
    uint64_t thread;
    if (reader->stack_awaits_counts) {
        reader->stack_awaits_counts = false;
        if (!take_literal(&line, "t*:") || !take_counts(&line, &counts))
            return "expected the stack's counts, as in 't*: 1: 64 [0: 0]'";
        return add_row(reader, counts);
    }
    if (take_literal(&line, "@")) {
        reader->stack_awaits_counts = true;
        return read_stack(reader, line);
    }
    bool is_thread_share = take_literal(&line, "t") && take_decimal(&line, &thread) &&
                           take_literal(&line, ":") && take_counts(&line, &counts);
    return is_thread_share ? NULL : "expected a stack or a thread's counts";
}

static const char *read_gperftools_line(struct reader *reader, struct text line) {
    struct counts counts;
    if (!take_counts(&line, &counts) || !take_literal(&line, "@"))
        return "expected a row such as '1: 64 [1: 64] @ 0x4011d6'";
    const char *failure = read_stack(reader, line);
    return failure ? failure : add_row(reader, counts);
}

static bool is_allocator_library(const struct profile *profile, uint32_t location) {
    uint32_t mapping = profile->locations.items[location].mapping;
    if (mapping == PROFILE_NONE)
        return false;
    const char *name = basename(profile_string(profile, profile->mappings.items[mapping].file));
    return strncmp(name, "libjemalloc", strlen("libjemalloc")) == 0 ||
           strncmp(name, "libtcmalloc", strlen("libtcmalloc")) == 0;
}

// Drops the allocator's own frames, so that each stack starts at the caller of malloc. It goes by
// the library that a frame is in, because distributions strip the functions' names from these.
static void drop_allocator_frames(struct profile *profile) {
    ARRAY_EACH (sample, profile->samples) {
        struct profile_span *frames = &sample->frames;
        while (frames->count > 1 &&
               is_allocator_library(profile, profile->frames.items[frames->first]))
            *frames = (struct profile_span){frames->first + 1, frames->count - 1};
    }
}

static bool warn_of_shortfall(struct profile *profile, uint64_t in_rows, uint64_t stated) {
    if (in_rows < stated)
        profile_add_fact(profile, FACT_WARNING,
                         "the file's stacks hold only %" PRIu64 " of the %" PRIu64
                         " bytes that its header states; it may have been cut off",
                         in_rows, stated);
    return in_rows < stated;
}

static void warn_of_gaps(const struct reader *reader) {
    if (reader->profile->mappings.count == 0 && !reader->names.rest.at)
        profile_add_fact_once(reader->profile, FACT_WARNING,
                              reader->is_from_go ? NO_MAP : NO_MAP "; it may have been cut off");
    // Besides a file being cut off, gperftools leaves out the rows that do not fit its buffer.
    // jemalloc adjusts its sampled total apart from the rows, so that one need not add up.
    const struct counts *stated = &reader->stated_totals;
    if ((!reader->is_jemalloc || reader->rate == 0) &&
        !warn_of_shortfall(reader->profile, reader->in_use_in_rows, stated->in_use.bytes) &&
        reader->is_from_go)
        warn_of_shortfall(reader->profile, reader->allocated_in_rows, stated->allocated.bytes);
}

// Counts ahead, since a row takes much more room in memory than in the file. Only a stack's line
// starts with '@' or with a number. If there are too many, stops at the first that is.
static bool has_too_many_stacks(struct reader *reader) {
    struct text_lines ahead = reader->lines;
    size_t count = 0;
    for (struct text line; next_line(&ahead, &line) && !is_map_heading(line);) {
        count += line.at[0] == '@' || isdigit((unsigned char)line.at[0]);
        if (count > INPUT_MAX_SAMPLES) {
            reader->lines.number = ahead.number;
            return true;
        }
    }
    return false;
}

static const char *read_all(struct reader *reader) {
    struct text line;
    const char *failure = "this is not a text heap profile";
    reader->names = text_heap_take_names(&reader->lines);
    if (!next_line(&reader->lines, &line))
        return failure;
    if (take_literal(&line, "heap_v2/"))
        failure = read_jemalloc_header(reader, line);
    else if (take_literal(&line, "heap profile:"))
        failure = read_gperftools_header(reader, line);
    if (!failure && has_too_many_stacks(reader))
        failure = "there are more stacks than the limit";
    while (!failure && next_line(&reader->lines, &line) && !is_map_heading(line))
        failure = reader->is_jemalloc ? read_jemalloc_line(reader, line)
                                      : read_gperftools_line(reader, line);
    if (failure)
        return failure;
    if (reader->stack_awaits_counts)
        return "the last stack has no counts: the file is cut off";
    if (!text_heap_read_maps(reader->profile, reader->lines.rest))
        return "the memory map has more mappings than the limit";
    if ((failure = text_heap_apply_names(reader->profile, &reader->locations, reader->names)))
        return failure;
    drop_allocator_frames(reader->profile);
    warn_of_gaps(reader);
    return NULL;
}

struct profile *text_heap_read(const void *bytes, size_t size, struct failure *failure) {
    struct reader reader = {.lines = text_lines_of(bytes, size), .profile = profile_new()};
    const char *cause = read_all(&reader);
    key_table_end(&reader.locations);
    free(reader.stack.items);
    if (!cause)
        return reader.profile;
    fail(failure, "line %zu: %s", reader.lines.number, cause);
    profile_free(reader.profile);
    return NULL;
}
