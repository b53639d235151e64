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
    {LEDGER_WAS_UNSAMPLED, "some time was spent at rate 0, and what was allocated then is missing"},
    {LEDGER_NO_UNWINDER, "libunwind could not be started, so each stack is cut after one frame"},
    {LEDGER_MISSED_NESTED, "a signal or fork handler allocated while its thread was inside "
                           "heaptally, and that memory is missing"},
    {LEDGER_ARENA_DISCARDED, "the program reset or destroyed an arena of jemalloc's, and the "
                             "objects that were in it still count as live"},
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
                         "or gets its memory from an allocator of its own and not from malloc");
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

// pprof prints the facts that have no '#' above each of its reports.
void snapshot_add_facts(const struct snapshot *snapshot, const struct profile_request *request,
                        struct profile *profile) {
    const struct ledger_header *header = &snapshot->header;
    uint64_t samples_taken = 0, samples_live = 0;
    for (int lane = 0; lane < LEDGER_LANES; lane++)
        samples_taken += header->lanes[lane].samples_taken;
    ARRAY_EACH (sample, snapshot->samples)
        samples_live += sample->count;

    profile_add_fact(profile, FACT_PROGRAM, "%s", header->program);
    add_count(profile, FACT_PID, header->pid);
    profile_add_fact(profile, FACT_RUN, "%016" PRIx64, header->run);
    profile_add_fact(profile, FACT_REASON, "%s", request->reason);
    if (request->peak)
        add_count(profile, FACT_PEAK, header->peak_born);
    profile_add_fact(profile, "#" FACT_HOST, "%s", header->host);
    add_count(profile, "#" FACT_STARTED, header->started_ns);
    add_count(profile, "#" FACT_UPTIME, snapshot->uptime_ns);
    if (header->forked_ns)
        add_count(profile, "#" FACT_FORKED, header->forked_ns);
    add_count(profile, "#" FACT_FINEST_RATE,
              header->finest_rate ? header->finest_rate : snapshot->rate);
    add_count(profile, "#" FACT_COARSEST_RATE,
              header->coarsest_rate ? header->coarsest_rate : snapshot->rate);
    add_count(profile, "#" FACT_SAMPLES_TAKEN, samples_taken);
    add_count(profile, "#" FACT_SAMPLES_LIVE, samples_live);
    add_count(profile, "#" FACT_SAMPLES_DROPPED, header->dropped_samples);
    add_count(profile, "#" FACT_LEDGER_BYTES, header->size_bytes + header->index_bytes);
    add_count(profile, "#" FACT_PEAK_BYTES, header->peak_bytes);
    add_warnings(snapshot, samples_taken, profile);
}
