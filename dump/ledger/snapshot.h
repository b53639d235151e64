// The one reader of ledgers, for this process, another process, a ledger file or a core dump.
// It takes no lock and trusts nothing that it reads. It allocates, and never prints.
#pragma once

#include "dump/base/ledger_format.h"
#include "dump/base/memory_source.h"
#include "dump/profile/profile.h"

// The heap's sites whose refs are from `first` up to `end`, with their samples and stacks. Mappings
// go with the part that starts at 0.
struct ledger_part {
    uint64_t first, end;
};

// The free space in slabs that one sample claims to keep resident.
struct pin {
    uint64_t born;
    ledger_ref site, labelled_site;
    uint32_t class;
    double bytes, variance;
};

// One size of small objects. Both figures fall as pins are placed.
struct pinned_class {
    uint64_t object_bytes;
    double free_bytes, claimed_bytes;
};

typedef ARRAY(struct pinned_class) pinned_class_list;

struct pins {
    ARRAY(struct pin) list;
    pinned_class_list classes; // empty if nothing could be measured
};

struct ledger_source {
    // Copies bytes from an offset in the ledger; both are multiples of 8. Each call must see
    // memory no older than the call before it did.
    bool (*read)(void *context, uint64_t offset, void *buffer, size_t size);
    void *context;
    bool is_running; // the writer may still be at work, on this machine's clocks
    // If not NULL, an earlier header of this run. Samples that it already counts are left out.
    const struct ledger_header *since;
    struct pins *pins;        // or NULL. Each reading, of the whole or of a part, uses up its share
    bool keeps_samples_apart; // merge no exact samples, so that each has its address
    const struct ledger_part *part; // if not NULL, the rest is left out
    // The process's, to tell which samples Python recycles. Its `read` may be NULL.
    struct memory_source memory;
};

enum ledger_status {
    LEDGER_OK,
    LEDGER_UNREADABLE, // `read` failed: the file is cut off, or the process has gone
    LEDGER_FOREIGN,    // no magic
    LEDGER_TOO_NEW,    // the header's `version` says which
    LEDGER_DAMAGED,
    LEDGER_NO_MEMORY,
};

struct snapshot_module {
    uint64_t start, limit, file_offset, load_bias, inode, modified_ns;
    bool is_program;
    char build_id[129]; // in hex; empty if there is none
    size_t path;        // in the snapshot's text
};

// A frame that is a line of a function and has no address. Its entry in `frames` is blank.
struct snapshot_text_frame {
    uint32_t frame, line, first_line;
    size_t name, file; // in the snapshot's text
};

// A stack with one label list, summed over the lanes.
struct snapshot_site {
    struct profile_span frames; // in the snapshot's stack_frames
    size_t labels;              // in the snapshot's text; those of the header hold too
    bool is_inherited;          // over fork. What the child allocates itself is another site
    bool is_pooled;             // its samples are malloc's, but stand for objects in Python's pools
    uint64_t alloc_objects, alloc_bytes;
    double objects_variance, bytes_variance;
    uint64_t live_objects, live_bytes;
    uint64_t peak_objects, peak_bytes;
    double pinned_bytes, pinned_variance;
    uint32_t lifetimes; // its first cell in the snapshot's lifetimes, plus one; or 0
};

// Lifetimes are kept by stack alone, so they belong to the site that has no labels.
struct snapshot_lifetimes {
    ledger_ref ref; // the same in every snapshot of a run; the array is in its order
    uint32_t next;  // the site's next cell, plus one; or 0
    struct ledger_lifetimes counts;
};

// A live sample, or `count` exact ones of one site and size that were born at about one time.
struct snapshot_sample {
    uint64_t born, size, weight_bytes, weight_objects, count;
    uint64_t address;             // of the object; of one of them if count > 1
    uint32_t site, labelled_site; // the second is the reader's own
    bool is_recycled;             // see LABEL_RECYCLED; false unless the source could tell
};

typedef ARRAY(struct snapshot_site) snapshot_site_list;
typedef ARRAY(struct snapshot_sample) snapshot_sample_list;

// How much of the mappings is in memory. The ledger cannot say: dump/memory/mapped_pages.h does.
struct snapshot_residency {
    uint64_t *bytes;          // for each of the mappings; NULL if they have not been counted
    uint64_t anonymous_bytes; // of their sum, the part that is neither a file's nor shared
    uint64_t stack_bytes;     // of that, the part that also passes for threads' stacks
    uint64_t uncounted_bytes; // of address space, too large and empty to look through
    bool counts_page_cache;   // a file's pages count if any process has brought them in
};

struct snapshot {
    struct ledger_header header;
    uint64_t uptime_ns;              // of a process that has ended: up to its last sample
    uint64_t time_ns;                // the same moment, since 1970
    uint64_t samples_in_other_parts; // live ones; for a caller to set
    uint64_t rate;                   // in force at that moment
    ARRAY(struct snapshot_module) modules;
    ARRAY(struct ledger_frame) frames; // by frame number, so the first two are blank
    ARRAY(struct snapshot_text_frame) text_frames;
    ARRAY(uint32_t) stack_frames;
    snapshot_site_list sites;
    snapshot_sample_list samples;
    ARRAY(struct snapshot_lifetimes) lifetimes;
    snapshot_site_list mapping_sites; // only their live and peak figures mean anything
    snapshot_sample_list mappings;    // in order of address; `site` is one of mapping_sites
    struct snapshot_residency residency;
    pinned_class_list unexplained; // the free space that no site has; empty without pins
    bool is_window;                // it has only what came after an earlier header
    bool has_peak_moved;           // between the parts of a ledger; for a caller to set
    ARRAY(char) text;
};

// Whether the process recorded these at all. Nothing is recorded beside a malloc that is not ours.
static inline bool snapshot_has_mappings(const struct snapshot *snapshot) {
    return (snapshot->header.flags & (LEDGER_HAS_MAPPINGS | LEDGER_FOREIGN_MALLOC)) ==
           LEDGER_HAS_MAPPINGS;
}

static inline bool snapshot_has_lifetimes(const struct snapshot *snapshot) {
    return snapshot->header.flags & LEDGER_HAS_LIFETIMES;
}

// Reads and checks only the header, whose strings are then safe to use.
enum ledger_status ledger_read_header(const struct ledger_source *source,
                                      struct ledger_header *header);

// Fills `snapshot`, which needs snapshot_end whatever the result.
enum ledger_status snapshot_read(const struct ledger_source *source, struct snapshot *snapshot);
void snapshot_end(struct snapshot *snapshot);

// The number of live samples, which is more than the snapshot's entries if some were merged.
uint64_t snapshot_live_samples(const struct snapshot *snapshot);
