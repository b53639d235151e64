// The ledger: all that the profiler knows, in one mapping that is valid at every instant.
// docs/internals/ledger.md describes it.
//
// It is a run of equal blocks. The first holds the header, and each of the others holds records of
// one kind, which are appended. Every record starts on, and fills, a multiple of 8 bytes.
//
// The format grows without a new version: by a new kind of block, a new flag, or new fields at the
// end of the header or of a record. Readers pass over what they do not know.
#pragma once

#include "dump/base/clock.h"
#include "dump/base/settings.h"
#include "dump/base/units.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEDGER_MAGIC "heaptally ledger" // 16 bytes, with no NUL
#define LEDGER_VERSION 2
#define LEDGER_BLOCK_BYTES 32768
#define LEDGER_MAX_BYTES (16 * GIB)
#define LEDGER_VALUE_MAX ((UINT64_C(1) << 62) - 1) // of any total or time
#define LEDGER_LANES 8
#define LEDGER_LABELS_MAX 2080 // the longest label list of a site, with its final NUL
#define LEDGER_TEXT_MAX 1024   // the longest name or file of a text frame

// A record's offset from the start of the ledger, divided by 8. 0 refers to nothing.
typedef uint32_t ledger_ref;

enum ledger_flag {
    LEDGER_WAS_UNSAMPLED = 1,     // some time was spent at rate 0
    LEDGER_MISSED_NESTED = 2,     // a handler allocated while its thread was inside the profiler
    LEDGER_FOREIGN_MALLOC = 4,    // the program's malloc is not ours
    LEDGER_NO_UNWINDER = 8,       // libunwind could not be loaded
    LEDGER_STORAGE_REFUSED = 16,  // the disk or the kernel gave less room than the cap allows
    LEDGER_LABELS_FOLDED = 32,    // totals of labels with nothing live went to the unlabelled site
    LEDGER_ENDED_NORMALLY = 64,   // in a file: its process is exiting, or replacing its program
    LEDGER_ARENA_DISCARDED = 128, // objects were ended by mallctl, and still count as live
    LEDGER_HAS_MAPPINGS = 256,    // the program's own mappings are recorded
    LEDGER_HAS_LIFETIMES = 512,
    LEDGER_MISSED_MAPPINGS = 1024, // some came while a signal held a thread inside the profiler
    LEDGER_UNKNOWN_PYTHON = 2048,  // the interpreter is of a version whose frames cannot be read
    LEDGER_MAY_EXIT_UNSEEN = 4096, // a Go program: its exit leaves the file as a kill does
    LEDGER_COARSE_CLOCK = 8192,    // later births and lifetimes are good only to a few milliseconds
    LEDGER_OWN_MALLOC = 1 << 20,   // the allocator is the program's own, and not our jemalloc
    LEDGER_ATTACHED = 1 << 21,     // the process is older than the ledger
};

// Threads that contend move to separate lanes, so that they share no lock and no cache line.
struct ledger_lane {
    uint64_t headroom_bytes; // this lane's share of the distance from the live total to the peak
    uint64_t samples_taken;
    uint64_t latest_born;
    uint64_t unused[5];
};

// Tables in the process's memory, outside the ledger, that the command needs to find. Each has its
// layout in a header of its own in this folder. To add one, add a name at the end.
enum ledger_address_name {
    LEDGER_ADDRESS_JEMALLOC,
    LEDGER_ADDRESS_LABEL_RINGS,
    LEDGER_ADDRESS_CHECK_NOTES,
    LEDGER_ADDRESS_SLOTS = 16,
};

// The program's own mappings have a high-water mark of their own.
struct ledger_mapping_totals {
    uint64_t peak_number, peak_bytes, peak_born; // as for the heap
    uint64_t live_bytes;
    uint64_t latest_born;
    uint64_t dropped_bytes; // mapped, but with no room to follow them
};

// What became of the objects that CPython keeps in pools of its own.
enum python_pools {
    PYTHON_POOLS_NONE, // no interpreter has mapped any
    PYTHON_POOLS_SAMPLED,
    PYTHON_POOLS_OFF, // by the setting
    // Why they cannot be sampled:
    PYTHON_POOLS_DEBUG_HOOKS,
    PYTHON_POOLS_MIMALLOC, // as in every free-threaded build
    PYTHON_POOLS_OTHER_ALLOCATOR,
    PYTHON_POOLS_ATTACHED,
};

struct ledger_python {
    uint64_t minor_version; // 0 unless an interpreter whose frames can be read is loaded
    uint64_t runtime;       // the address of its _PyRuntime
    uint64_t object_header_bytes;
    uint64_t pools; // enum python_pools
    // The stack of a sample that stands for objects in pools starts with a frame at this address.
    uint64_t pooled_address;
    uint64_t pools_frame; // the number of the only frame in the stack of the pools' own mappings
};

struct ledger_header {
    char magic[16];
    uint32_t version;
    uint32_t pid;
    uint64_t size_bytes; // of the blocks so far, this one included
    uint64_t run;
    uint64_t started_ns;       // since 1970
    uint64_t started_clock_ns; // the same moment on CLOCK_MONOTONIC; `born` counts from here
    uint64_t cap_bytes;        // on the ledger and the writer's indexes together

    // The only words that another process may write. Until window_end_ns (since 1970) has passed,
    // window_rate stands in for rate, so a window closes by itself when its opener dies.
    uint64_t rate;
    uint64_t window_rate;
    uint64_t window_end_ns;

    uint64_t finest_rate, coarsest_rate; // of those in force so far, 0 apart
    uint64_t flags;
    uint64_t index_bytes; // the writer's memory outside the ledger
    // In a forked child, size_bytes at the fork. Sites below it allocate no more, so their totals
    // are what the child inherited.
    uint64_t inherited_bytes;

    uint64_t peak_number; // grows whenever the high-water mark moves
    uint64_t peak_bytes;
    uint64_t peak_born;
    uint64_t overflow_samples;   // counted at the [overflow] site, for want of room for a stack
    uint64_t unlabelled_samples; // counted without their labels, for want of room
    uint64_t dropped_samples;    // missing from the live totals, for want of room
    uint64_t dropped_bytes;
    uint64_t forked_ns; // on the clock of `born`; 0 unless this is a forked child

    struct ledger_lane lanes[LEDGER_LANES];
    char program[256];
    char host[72];
    char labels[1024]; // a label list (dump/base/label_list.h) that holds for every sample

    // From version 2 on. A field that the writer did not know of reads as 0.
    uint64_t addresses[LEDGER_ADDRESS_SLOTS]; // by enum ledger_address_name; 0 if there is none
    struct ledger_mapping_totals mappings;
    uint64_t dropped_lifetimes; // samples that were freed when their cell could not be made
    struct ledger_python python;
    uint64_t anonymous_bytes_at_attach; // resident or swapped out
};
#define LEDGER_VERSION_1_HEADER_BYTES offsetof(struct ledger_header, addresses)

enum ledger_kind {
    LEDGER_MODULES = 1,
    LEDGER_FRAMES,
    LEDGER_STACKS,
    LEDGER_SITES,
    LEDGER_LABELLED_SITES,
    LEDGER_SAMPLES,
    LEDGER_FUNCTIONS,
    LEDGER_TEXT_FRAMES,
    LEDGER_MAPPING_SITES,          // struct ledger_site
    LEDGER_LABELLED_MAPPING_SITES, // struct ledger_labelled_site
    LEDGER_MAPPINGS,
    LEDGER_LIFETIMES,
    LEDGER_KIND_COUNT,
};

struct ledger_block {
    uint16_t kind;
    // Of each record's fields. A record of varying size has its array or text after them. It is 0
    // in version 1, whose records have the sizes that version 2 began with.
    uint16_t record_bytes;
    uint32_t used_bytes; // with this header; raising it publishes a record
};

// One executable segment of a loaded file. Modules are numbered from 1, in order.
struct ledger_module {
    uint32_t size_bytes; // of this record
    uint16_t build_id_bytes;
    uint16_t is_program;
    uint64_t start, limit, file_offset; // rounded out to pages
    uint64_t load_bias;
    uint64_t inode, modified_ns; // tell a file that has no build id from its replacement
    uint8_t build_id[64];
    char path[];
};

// Frames are numbered in order too, after two that have no record.
enum { LEDGER_FRAME_CUT, LEDGER_FRAME_OVERFLOW, LEDGER_FIRST_FRAME };

struct ledger_frame {
    uint64_t address; // inside the call instruction
    uint64_t module;  // 0 for code outside any
};

// The writer's hash chain. Readers ignore it.
struct ledger_link {
    ledger_ref next;
    uint32_t hash;
};

// A function that has no address, such as one of an interpreted language.
struct ledger_function {
    struct ledger_link link;
    uint32_t first_line;
    uint32_t text_bytes;
    char text[]; // its name, NUL, its file, NUL
};

// Says that a frame, whose own record is blank, is a line of such a function.
struct ledger_text_frame {
    struct ledger_link link;
    uint32_t frame;
    ledger_ref function;
    uint32_t line; // 0 if it is not known
    uint32_t unused;
};

// Frame numbers, the leaf first. One below LEDGER_WIDE_FRAME takes one unit. Any other takes two:
// its upper half plus LEDGER_WIDE_FRAME, then its lower half.
#define LEDGER_WIDE_FRAME 0x8000
struct ledger_stack {
    struct ledger_link link;
    uint16_t unit_count;
    uint16_t units[];
};

// A new high-water mark copies nothing: it only raises the header's peak_number. When a site next
// changes, it first saves its live pair (objects and bytes) as its peak pair. So a site whose
// number is behind the header's has not changed since the mark, and its live pair is its share of
// the peak.
struct ledger_totals {
    uint64_t alloc_objects, alloc_bytes;
    double objects_variance, bytes_variance; // of the two above
    uint64_t live_objects, live_bytes;
    uint64_t peak_objects, peak_bytes;
    uint64_t peak_number;
};

// All that one lane allocated from one stack, labelled or not.
struct ledger_site {
    struct ledger_link link;
    uint32_t sequence; // odd while the totals are being changed
    ledger_ref stack;
    struct ledger_totals totals;
};

// The part of a site that was allocated under one label list. Since the site counts it too,
// reusing the record folds its totals into the site's unlabelled part, with nothing to move.
struct ledger_labelled_site {
    struct ledger_site part; // part.stack is unused
    uint64_t born;           // of its first sample; 0 while the record is unused or being rewritten
    ledger_ref site;         // 0 in a record that only continues another's text
    ledger_ref more_text;
    ledger_ref next_idle; // the writer's own
    uint32_t idle_state;  // the writer's own
    char text[80];
};

// A live allocation that was picked. The record is reused, and `born` tells its uses apart.
#define LEDGER_BORN_REWRITING UINT64_MAX
struct ledger_sample {
    uint64_t born; // 0 while unused. Nanoseconds, made unique; the low three bits are the lane
    uint64_t size;
    uint64_t weight_bytes;
    uint32_t weight_objects;
    ledger_ref site;
    ledger_ref labelled_site;
    ledger_ref next;  // the writer's own
    uint64_t address; // of the object in the process
};

// A range that the program has mapped, in the form of a sample that stands only for itself. Its
// `born` has no lane in it, and is shared by the parts of a mapping that has been cut.
struct ledger_mapping {
    struct ledger_sample range;
    ledger_ref lower, higher; // the writer's own
};

// A cell of a site's histogram: the freed objects whose lifetimes and sizes were alike.
struct ledger_lifetimes {
    struct ledger_link link;
    uint32_t sequence; // as in a site
    ledger_ref site;
    uint64_t freed_objects;
    uint64_t temporary_objects; // freed by their own thread before it allocated anything else
    double freed_variance, temporary_variance;
    double total_ns;            // the sum of their lifetimes
    uint64_t smallest, largest; // of their sizes
    uint32_t buckets;           // the writer's own
    uint32_t unused;
};

// Lifetimes, or sizes, are alike if they share a bucket. Each bucket ends at a power of four.
static inline uint32_t ledger_bucket_of(uint64_t value) {
    return value <= 1 ? 0 : (uint32_t)(65 - __builtin_clzll(value - 1)) / 2;
}

// How a reader outside the process finds the ledger. It starts a 4,096-byte page in the library's
// writable data, which core dumps include even when they leave a ledger file out.
#define LEDGER_ANCHOR_MAGIC "heaptally anchor"
struct ledger_anchor {
    char magic[16];
    uint64_t own_address;    // tells the anchor from a stray copy of it
    uint64_t ledger_address; // 0 until there is a ledger
    char path[4064];         // of the ledger file, or empty
};

_Static_assert(LEDGER_VERSION_1_HEADER_BYTES == 2056, "the layout is part of the format");
_Static_assert(sizeof(struct ledger_site) == 88, "the layout is part of the format");
_Static_assert(sizeof(struct ledger_labelled_site) == 192, "the layout is part of the format");
_Static_assert(sizeof(struct ledger_sample) == 48, "the layout is part of the format");

// A block's record_bytes, as this release writes it.
static inline uint16_t ledger_record_bytes(enum ledger_kind kind) {
    static const uint16_t BY_KIND[LEDGER_KIND_COUNT] = {
        [LEDGER_MODULES] = offsetof(struct ledger_module, path),
        [LEDGER_FRAMES] = sizeof(struct ledger_frame),
        [LEDGER_STACKS] = offsetof(struct ledger_stack, units),
        [LEDGER_SITES] = sizeof(struct ledger_site),
        [LEDGER_LABELLED_SITES] = sizeof(struct ledger_labelled_site),
        [LEDGER_SAMPLES] = sizeof(struct ledger_sample),
        [LEDGER_FUNCTIONS] = offsetof(struct ledger_function, text),
        [LEDGER_TEXT_FRAMES] = sizeof(struct ledger_text_frame),
        [LEDGER_MAPPING_SITES] = sizeof(struct ledger_site),
        [LEDGER_LABELLED_MAPPING_SITES] = sizeof(struct ledger_labelled_site),
        [LEDGER_MAPPINGS] = sizeof(struct ledger_mapping),
        [LEDGER_LIFETIMES] = sizeof(struct ledger_lifetimes),
    };
    return BY_KIND[kind];
}

static inline uint64_t ledger_round_up(uint64_t bytes) {
    return (bytes + 7) & ~UINT64_C(7);
}

static inline bool ledger_is_inherited(const struct ledger_header *header, ledger_ref site) {
    return (uint64_t)site * 8 < header->inherited_bytes;
}

// The live total from the header alone, to within the operations in flight.
static inline uint64_t ledger_live_bytes(const struct ledger_header *header) {
    uint64_t live = __atomic_load_n(&header->peak_bytes, __ATOMIC_RELAXED);
    for (int lane = 0; lane < LEDGER_LANES; lane++) {
        uint64_t headroom = __atomic_load_n(&header->lanes[lane].headroom_bytes, __ATOMIC_RELAXED);
        live -= headroom < live ? headroom : live;
    }
    return live;
}

// The rate in force now in a running process. Another process may have written any value.
static inline uint64_t ledger_current_rate(const struct ledger_header *header) {
    uint64_t window_end_ns = __atomic_load_n(&header->window_end_ns, __ATOMIC_ACQUIRE);
    bool in_window = window_end_ns && clock_ns(CLOCK_REALTIME_COARSE) < window_end_ns;
    uint64_t rate =
        __atomic_load_n(in_window ? &header->window_rate : &header->rate, __ATOMIC_RELAXED);
    return rate < RATE_MAX ? rate : RATE_MAX;
}
