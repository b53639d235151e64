#include "dump/ledger/snapshot_facts.h"

#include "dump/profile/heap_profile.h"

#include <inttypes.h>

// docs/limits.md explains each of these.
static const struct {
    enum ledger_flag flag;
    const char *text;
} FLAG_WARNINGS[] = {
    {LEDGER_FOREIGN_MALLOC,
     "the program has a malloc of its own, so heaptally sees nothing of its heap"},
    {LEDGER_ATTACHED, "heaptally was attached to a running process, so this has only what has been "
                      "allocated since; an object that replaces an older one looks new"},
    {LEDGER_WAS_UNSAMPLED, "some time was spent at rate 0, and what was allocated then is missing"},
    {LEDGER_NO_UNWINDER, "libunwind could not be started, so each stack is cut after one frame"},
    {LEDGER_MISSED_NESTED, "a signal or fork handler allocated while its thread was inside "
                           "heaptally, and that memory is missing"},
    {LEDGER_ARENA_DISCARDED, "the program reset or destroyed an arena of jemalloc's, and the "
                             "objects that were in it still count as live"},
    {LEDGER_UNKNOWN_PYTHON,
     "this version of Python is not known, so stacks have only its native frames"},
    {LEDGER_STORAGE_REFUSED,
     "the ledger was refused room to grow, by a full disk or a memory limit"},
};

static void add_count(struct profile *profile, const char *key, uint64_t count) {
    profile_add_fact(profile, key, "%" PRIu64, count);
}

static void add_warnings(const struct snapshot *snapshot, uint64_t samples_taken,
                         struct profile *profile) {
    const struct ledger_header *header = &snapshot->header;
    uint64_t flags = header->flags | (snapshot->rate ? 0 : LEDGER_WAS_UNSAMPLED);
    if (flags & LEDGER_FOREIGN_MALLOC)
        flags = LEDGER_FOREIGN_MALLOC; // the rest follow from it
    if (flags & LEDGER_WAS_UNSAMPLED)
        profile_add_fact(profile, "#" FACT_UNSAMPLED, "1");
    for (size_t i = 0; i < COUNT_OF(FLAG_WARNINGS); i++)
        if (flags & FLAG_WARNINGS[i].flag)
            profile_add_fact(profile, FACT_WARNING, "%s", FLAG_WARNINGS[i].text);
    if (samples_taken == 0 && !(flags & (LEDGER_FOREIGN_MALLOC | LEDGER_WAS_UNSAMPLED)))
        profile_add_fact(profile, FACT_WARNING,
                         "nothing was sampled: the program has allocated too little for this rate, "
                         "or gets its memory from an allocator of its own and not from malloc%s",
                         snapshot->mappings.count ? "; --type " TYPE_MAPPED_SPACE
                                                    " shows what it has mapped"
                                                  : "");
    if (header->overflow_samples)
        profile_add_fact(profile, FACT_WARNING,
                         "the ledger was full (HEAPTALLY_MEMORY): the stacks of %" PRIu64
                         " samples were dropped, and their weight is under " FRAME_OVERFLOW,
                         header->overflow_samples);
    if (header->dropped_samples)
        profile_add_fact(profile, FACT_WARNING,
                         "the ledger was full (HEAPTALLY_MEMORY): %" PRIu64
                         " samples were dropped, so up to %" PRIu64
                         " bytes are missing from what is live",
                         header->dropped_samples, header->dropped_bytes);
    if (header->unlabelled_samples)
        profile_add_fact(profile, FACT_WARNING,
                         "the room for labels was full (HEAPTALLY_MEMORY): the labels of %" PRIu64
                         " samples were dropped",
                         header->unlabelled_samples);
    if (flags & LEDGER_LABELS_FOLDED)
        profile_add_fact(profile, FACT_WARNING,
                         "old labels with nothing live were dropped to make room: their allocated "
                         "and peak totals count as unlabelled");
}

static uint64_t in_mib(uint64_t bytes) {
    return (bytes + MIB - 1) / MIB;
}

static void add_python_facts(enum python_pools pools, struct profile *profile) {
    if (pools == PYTHON_POOLS_NONE)
        return;
    const char *warning = NULL;
    if (pools == PYTHON_POOLS_DEBUG_HOOKS)
        warning = "Python's objects of up to 512 bytes are missing, because its debug hooks are on "
                  "(-X dev); PYTHONMALLOC=malloc_debug keeps the hooks and shows the objects";
    else if (pools == PYTHON_POOLS_MIMALLOC)
        warning = "Python's objects are missing, because it takes them from its own mimalloc, as "
                  "every free-threaded build does; only what extensions get from malloc is shown";
    else if (pools == PYTHON_POOLS_ATTACHED)
        warning = "Python's objects of up to 512 bytes are missing, because heaptally was "
                  "attached; start it with `heaptally run` to see them";
    else if (pools > PYTHON_POOLS_OFF)
        warning = "Python's small objects are missing, because its allocator is not the usual one; "
                  "PYTHONMALLOC=malloc shows them";
    if (warning)
        profile_add_fact(profile, FACT_WARNING, "%s", warning);
    profile_add_fact(profile, "#" FACT_PYTHON_POOLS, "%s",
                     warning                     ? POOLS_UNSEEN
                     : pools == PYTHON_POOLS_OFF ? POOLS_OFF
                                                 : POOLS_SAMPLED);
}

static uint64_t resident_in_python_pools(const struct snapshot *snapshot) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        struct profile_span frames =
            snapshot->mapping_sites.items[snapshot->mappings.items[i].site].frames;
        if (frames.count &&
            snapshot->stack_frames.items[frames.first] == snapshot->header.python.pools_frame)
            bytes += snapshot->residency.bytes[i];
    }
    return bytes;
}

// What was mapped at the high-water mark and has been unmapped since.
static uint64_t gone_since_peak(const struct snapshot *snapshot) {
    uint64_t gone = snapshot->header.mappings.peak_bytes;
    ARRAY_EACH (mapping, snapshot->mappings)
        if (mapping->born <= snapshot->header.mappings.peak_born)
            gone -= mapping->size < gone ? mapping->size : gone;
    return gone;
}

static void add_mapping_warnings(const struct snapshot *snapshot, const char *key,
                                 struct profile *profile) {
    const struct ledger_mapping_totals *totals = &snapshot->header.mappings;
    if (totals->dropped_bytes)
        profile_add_fact(profile, key,
                         "the ledger was full (HEAPTALLY_MEMORY): up to %" PRIu64
                         " MiB of mappings are missing",
                         in_mib(totals->dropped_bytes));
    if (snapshot->header.flags & LEDGER_MISSED_MAPPINGS)
        profile_add_fact(profile, key,
                         "memory was mapped or unmapped while a signal held a thread inside "
                         "heaptally, and some of those calls were missed");
}

static void add_mapping_facts(const struct snapshot *snapshot, bool peak, struct profile *profile) {
    const struct ledger_mapping_totals *totals = &snapshot->header.mappings;
    const struct snapshot_residency *residency = &snapshot->residency;
    if (peak)
        add_count(profile, "#" FACT_MAPPED_PEAK, totals->peak_born);
    if (residency->bytes && !peak) {
        add_count(profile, "#" FACT_MAPPED_ANONYMOUS, residency->anonymous_bytes);
        add_count(profile, "#" FACT_MAPPED_STACKS, residency->stack_bytes);
        if (snapshot->header.python.pools == PYTHON_POOLS_SAMPLED)
            add_count(profile, "#" FACT_MAPPED_POOLS, resident_in_python_pools(snapshot));
    }
    add_mapping_warnings(snapshot, "#" FACT_WARNING_OF TYPE_MAPPED_SPACE, profile);
    if (residency->bytes)
        add_mapping_warnings(snapshot, "#" FACT_WARNING_OF TYPE_MAPPED_RESIDENT, profile);
    if (peak && residency->bytes && gone_since_peak(snapshot))
        profile_add_fact(profile, "#" FACT_WARNING_OF TYPE_MAPPED_RESIDENT,
                         "resident pages are counted at the dump, so the %" PRIu64
                         " MiB that was unmapped after the peak shows only in " TYPE_MAPPED_SPACE,
                         in_mib(gone_since_peak(snapshot)));
    if (residency->uncounted_bytes)
        profile_add_fact(profile, "#" FACT_WARNING_OF TYPE_MAPPED_RESIDENT,
                         "%" PRIu64 " MiB of address space, in mappings that are huge and nearly "
                         "empty, was not searched for resident pages",
                         in_mib(residency->uncounted_bytes));
    if (residency->counts_page_cache)
        profile_add_fact(profile, "#" FACT_WARNING_OF TYPE_MAPPED_RESIDENT,
                         "the process may not read its own page tables, so a mapped file counts "
                         "with all of it that is cached, used or not");
}

static void add_lifetime_warnings(const struct snapshot *snapshot, const char *key,
                                  struct profile *profile) {
    if (snapshot_has_lifetimes(snapshot) && snapshot->header.flags & LEDGER_COARSE_CLOCK)
        profile_add_fact(profile, key,
                         "the program has forbidden the fine clock, so lifetimes of less than a "
                         "few milliseconds are not measured");
    if (snapshot->header.dropped_lifetimes)
        profile_add_fact(profile, key,
                         "the room for lifetimes was full (HEAPTALLY_MEMORY): %" PRIu64
                         " freed samples are not counted as freed",
                         snapshot->header.dropped_lifetimes);
}

// pprof prints the facts that have no '#' above each of its reports.
void snapshot_add_facts(const struct snapshot *snapshot, const struct profile_request *request,
                        struct profile *profile) {
    const struct ledger_header *header = &snapshot->header;
    uint64_t samples_taken = 0;
    for (int lane = 0; lane < LEDGER_LANES; lane++)
        samples_taken += header->lanes[lane].samples_taken;

    profile_add_fact(profile, FACT_PROGRAM, "%s", header->program);
    add_count(profile, FACT_PID, header->pid);
    profile_add_fact(profile, FACT_RUN, "%016" PRIx64, header->run);
    profile_add_fact(profile, FACT_REASON, "%s", request->reason);
    if (request->peak)
        add_count(profile, FACT_PEAK, header->peak_born);
    else if (!snapshot->is_window)
        add_count(profile, "#" FACT_PEAK_BORN, header->peak_born);
    if (header->flags & LEDGER_MAY_EXIT_UNSEEN)
        add_count(profile, "#" FACT_GO, 1);
    if (snapshot->has_peak_moved)
        add_count(profile, "#" FACT_PEAK_MOVED, 1);
    profile_add_fact(profile, "#" FACT_HOST, "%s", header->host);
    add_count(profile, "#" FACT_STARTED, header->started_ns);
    add_count(profile, "#" FACT_UPTIME, snapshot->uptime_ns);
    if (header->forked_ns)
        add_count(profile, "#" FACT_FORKED, header->forked_ns);
    if (header->flags & LEDGER_OWN_MALLOC)
        add_count(profile, "#" FACT_OWN_MALLOC, 1);
    if (header->flags & LEDGER_ATTACHED)
        add_count(profile, "#" FACT_ATTACHED, header->anonymous_bytes_at_attach);
    add_count(profile, "#" FACT_FINEST_RATE,
              header->finest_rate ? header->finest_rate : snapshot->rate);
    add_count(profile, "#" FACT_COARSEST_RATE,
              header->coarsest_rate ? header->coarsest_rate : snapshot->rate);
    add_count(profile, "#" FACT_SAMPLES_TAKEN, samples_taken);
    add_count(profile, "#" FACT_SAMPLES_LIVE, snapshot_live_samples(snapshot));
    add_count(profile, "#" FACT_SAMPLES_DROPPED, header->dropped_samples);
    add_count(profile, "#" FACT_LEDGER_BYTES, header->size_bytes + header->index_bytes);
    add_count(profile, "#" FACT_PEAK_BYTES, header->peak_bytes);
    add_warnings(snapshot, samples_taken, profile);
    add_python_facts(header->python.pools, profile);
    if (snapshot_has_mappings(snapshot))
        add_mapping_facts(snapshot, request->peak, profile);
    add_lifetime_warnings(snapshot, "#" FACT_WARNING_OF TYPE_FREED_OBJECTS, profile);
    add_lifetime_warnings(snapshot, "#" FACT_WARNING_OF TYPE_TEMPORARY_OBJECTS, profile);
}
