// Reads the sites of one of the sampler's clients, and places its live samples in them. The heap
// and the mappings keep theirs alike, in blocks of different kinds.
#pragma once

#include "dump/ledger/read_stacks.h"

struct read_site {
    ledger_ref ref;
    uint32_t index; // of the snapshot's site
    struct ledger_site record;
};

struct read_labelled {
    ledger_ref ref;
    uint32_t index; // of the snapshot's site, or PROFILE_NONE
    struct ledger_labelled_site record;
};

struct site_reading {
    // The caller sets these, and zeroes the rest.
    struct snapshot *snapshot;
    enum ledger_kind site_kind, labelled_kind;
    size_t peak_number_offset; // in the header
    snapshot_site_list *result;
    snapshot_sample_list *samples; // as they were read, with refs where their sites will be

    const struct ledger_source *source;
    uint64_t peak_number;
    ARRAY(struct read_site) sites;
    ARRAY(struct read_labelled) labelled;
};

// Reads the records, and with them the snapshot's header once more.
enum ledger_status read_sites(struct ledger_scan *scan, struct site_reading *reading);

// Fills `result`, and turns each sample's refs into the index of its site there.
enum ledger_status join_sites(struct site_reading *reading, const read_stack_list *stacks);

// The index in `result` of the site with this ref, or PROFILE_NONE.
uint32_t site_index_of(const struct site_reading *reading, ledger_ref site);

// The same for the site of a sample with these fields, with its labels.
uint32_t site_index_of_sample(const struct site_reading *reading, ledger_ref site,
                              ledger_ref labelled_site, uint64_t born);

void site_reading_end(struct site_reading *reading);
