#include "tools/scan/scan.h"

#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/scan/allowance.h"

#include <inttypes.h>
#include <sys/param.h>

// A pointer that moves all the time escapes one pass in three, at worst. Passes go on until so
// many in a row have spared no suspect, and while they are cheap, until more have.
enum { LEAST_QUIET_PASSES = 2, AMPLE_QUIET_PASSES = 10, USUAL_MOST_PASSES = 8, MOST_PASSES = 40 };
#define CHEAP_NS NS_PER_SECOND // of processor time, for all the later passes together

// Two snapshots, the sample's object, and its place in the profile.
#define BYTES_PER_SAMPLE (2 * sizeof(struct snapshot_sample) + 32)

// An operation that was in flight leaves a mismatch or two, and a running heap a few more. Wrong
// layouts or overwritten metadata leave them everywhere.
static bool is_too_many(uint64_t wrong_count, uint64_t count) {
    enum { ALWAYS_EXCUSED = 16, EXCUSED_ONE_IN = 10 };
    return wrong_count > ALWAYS_EXCUSED + count / EXCUSED_ONE_IN || (count && wrong_count == count);
}

static int by_birth(const void *left, const void *right) {
    const struct snapshot_sample *a = left, *b = right;
    return (a->born > b->born) - (a->born < b->born);
}

static bool read_samples(struct target *target, struct snapshot *snapshot, bool sorts,
                         struct failure *failure) {
    progress_show("reading the ledger");
    if (!target->snapshot(target, snapshot, failure))
        return false;
    if (sorts)
        SORT(snapshot->samples, by_birth);
    return true;
}

static void read_notes(struct scanned_heap *scanned, const struct ledger_header *header) {
    uint64_t address = header->addresses[LEDGER_ADDRESS_CHECK_NOTES];
    if (!address || scanned->target->kind != TARGET_EXITING)
        return;
    scanned->notes_address = address;
    scanned->notes = malloc(sizeof *scanned->notes);
    if (!memory_read(&scanned->target->memory, address, scanned->notes, sizeof *scanned->notes))
        *scanned->notes = (struct check_notes){0}; // it has gone, as the next read will say
}

static void drop_inherited(struct snapshot *snapshot) {
    size_t kept = 0;
    ARRAY_EACH (sample, snapshot->samples)
        if (!snapshot->sites.items[sample->site].is_inherited)
            snapshot->samples.items[kept++] = *sample;
    snapshot->samples.count = kept;
}

// Does all that can be done before the heap is read, the refusals first.
static bool prepare(struct scan *scan, const struct scan_options *options,
                    struct failure *failure) {
    struct scanned_heap *scanned = &scan->scanned;
    struct target *target = scanned->target;
    struct ledger_header header;
    if (!target->header(target, &header, failure) ||
        !heap_open(target, &header, &scanned->heap, failure) ||
        !allowance_covers(scanned->allowed_bytes,
                          header.size_bytes / sizeof(struct ledger_sample) * BYTES_PER_SAMPLE,
                          target->name, failure) ||
        !read_samples(target, &scan->snapshot, !options->only_finds_losses, failure))
        return false;
    read_notes(scanned, &header);
    scanned->modules.names_nothing = options->only_finds_losses;
    scanned->modules.finder.options = &options->symbols;
    scanned->modules.earlier = options->earlier_modules;
    scanned->modules.names_fields = options->names_fields;
    struct address_space space = {0};
    bool is_surveyed = target->survey(target, &space, failure);
    if (is_surveyed)
        modules_open(&scanned->modules, target, &space, &scan->snapshot);
    address_space_end(&space);
    if (is_surveyed)
        modules_read_ahead(&scanned->modules);
    return is_surveyed;
}

static bool fail_damaged(const struct scan *scan, const char *what, uint64_t wrong_count,
                         uint64_t count, struct failure *failure) {
    return fail(failure,
                "%s: jemalloc's state is damaged, or not laid out as its library says: %" PRIu64
                " of %" PRIu64 " %s",
                scan->scanned.target->name, wrong_count, count, what);
}

static void find_sampled_objects(struct scan *scan) {
    free(scan->objects);
    scan->objects = calloc(scan->snapshot.samples.count + 1, sizeof *scan->objects);
    for (size_t i = 0; i < scan->snapshot.samples.count; i++) {
        const struct snapshot_sample *sample = &scan->snapshot.samples.items[i];
        struct heap_place place = heap_map_find(&scan->first.map, sample->address);
        bool fits = !place.offset && sample->size <= place.object_bytes;
        scan->objects[i] = fits ? place.id : SAMPLE_NOT_FOUND;
    }
}

static void note_asked_sizes(struct scan *scan) {
    struct heap_map *map = &scan->first.map;
    map->asked_bytes = calloc(map->id_count + 1, sizeof *map->asked_bytes);
    for (size_t i = 0; i < scan->snapshot.samples.count; i++)
        if (scan->objects[i] != SAMPLE_NOT_FOUND)
            map->asked_bytes[scan->objects[i]] =
                (uint32_t)MAX(1, MIN(scan->snapshot.samples.items[i].size, UINT32_MAX));
}

// A sample that was freed meanwhile was not lost, and its address may be another object's by now.
// This also finds out if the process has gone, in which case nothing that was read means anything.
static bool drop_freed_samples(struct scan *scan, struct failure *failure) {
    struct target *target = scan->scanned.target;
    if (target->kind != TARGET_RUNNING) // a kill ends even a process that is stopped
        return target->header(target, &(struct ledger_header){0}, failure);
    struct snapshot now = {0};
    bool is_read = read_samples(target, &now, true, failure);
    size_t at = 0;
    for (size_t i = 0; is_read && i < scan->snapshot.samples.count; i++) {
        if (scan->suspects.fates && scan_fate(scan, i) == FATE_HELD &&
            scan_python_fate(scan, i) <= PYTHON_FOREIGN)
            continue; // it lived through the pass that found its holder
        uint64_t born = scan->snapshot.samples.items[i].born;
        while (at < now.samples.count && now.samples.items[at].born < born)
            at++;
        if (at == now.samples.count || now.samples.items[at].born != born)
            scan->objects[i] = SAMPLE_FREED;
    }
    snapshot_end(&now);
    return is_read;
}

static bool first_pass(struct scan *scan, struct failure *failure) {
    struct scanned_heap *scanned = &scan->scanned;
    const struct heap_map *map = &scan->first.map;
    if (!sweep_start(&scan->first, scanned, ++scan->pass_count, failure) ||
        !allowance_covers(scanned->allowed_bytes,
                          graph_expected_bytes(map) +
                              scan->snapshot.samples.count * BYTES_PER_SAMPLE,
                          scanned->target->name, failure))
        return false;
    if (scanned->target->kind != TARGET_RUNNING &&
        is_too_many(map->mismatches, map->extents.count + map->mismatches))
        return fail_damaged(scan, "extents disagree with its page map", map->mismatches,
                            map->extents.count + map->mismatches, failure);
    find_sampled_objects(scan);
    if (scanned->notes)
        note_asked_sizes(scan);
    if (!graph_read(&scan->graph, &scan->first, failure) || !drop_freed_samples(scan, failure))
        return false;
    (scanned->modules.names_nothing ? ownership_reach : ownership_find)(&scan->ownership,
                                                                        &scan->graph);
    graph_shed(&scan->graph);
    scan->suspects = (struct suspects){map, .fates = calloc(map->id_count + 1, 1)};
    edges_start(&scan->suspects.edges, map->id_count);
    for (uint32_t id = 0; id < map->id_count; id++)
        if (heap_map_is_used(map, id))
            scan->suspects.fates[id] = scan->graph.nodes[id].path ? FATE_HELD : FATE_LOST;
    return true;
}

static bool has_sampled_suspect(const struct scan *scan) {
    for (size_t i = 0; i < scan->snapshot.samples.count; i++)
        if (is_suspect(scan_fate(scan, i)))
            return true;
    return false;
}

static bool are_passes_cheap(const struct scan *scan, uint64_t spent_ns) {
    return spent_ns < CHEAP_NS && (!scan->hurry_ns || clock_ns(CLOCK_MONOTONIC) < scan->hurry_ns);
}

static bool wants_pass(const struct scan *scan, unsigned quiet_count, uint64_t spent_ns) {
    if (!has_sampled_suspect(scan))
        return false;
    if (scan->scanned.target->kind != TARGET_RUNNING)
        return scan->pass_count == 1; // to find the doubtful pointers
    if (are_passes_cheap(scan, spent_ns))
        return quiet_count < AMPLE_QUIET_PASSES && scan->pass_count < MOST_PASSES;
    return quiet_count < LEAST_QUIET_PASSES && scan->pass_count < USUAL_MOST_PASSES;
}

static bool later_passes(struct scan *scan, struct failure *failure) {
    struct target *target = scan->scanned.target;
    uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    unsigned quiet_count = 0;
    scan->has_unread_swap = target->has_skipped_swap;
    while (wants_pass(scan, quiet_count, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns)) {
        struct sweep sweep;
        size_t spared_count = 0;
        target->has_skipped_swap = false;
        bool is_read = sweep_start(&sweep, &scan->scanned, ++scan->pass_count, failure) &&
                       suspects_recheck(&scan->suspects, &sweep, &spared_count, failure);
        sweep_end(&sweep);
        if (!is_read)
            return false;
        quiet_count = spared_count ? 0 : quiet_count + 1;
        scan->has_unread_swap &= target->has_skipped_swap; // one whole pass is enough
    }
    scan->is_settled = target->kind != TARGET_RUNNING || quiet_count >= LEAST_QUIET_PASSES ||
                       !has_sampled_suspect(scan);
    return true;
}

// The interpreter's own state holds a few MiB. Much more may be held by a dict that was being
// resized when it was read.
static bool has_much_with_no_variable(const struct scan *scan) {
    enum { NOTABLE_ONE_IN = 20 };
    uint64_t bytes = 0, all_bytes = 0;
    for (size_t i = 0; scan->python.findings && i < scan->snapshot.samples.count; i++) {
        all_bytes += scan->snapshot.samples.items[i].weight_bytes;
        bytes += scan->python.findings[i].is_last_resort
                     ? scan->snapshot.samples.items[i].weight_bytes
                     : 0;
    }
    return bytes > all_bytes / NOTABLE_ONE_IN;
}

// As with the passes, a loss has to show in several searches in a row.
static bool wants_python_search(const struct scan *scan, unsigned quiet_count, uint64_t spent_ns) {
    const struct python_scan *python = &scan->python;
    enum target_kind kind = scan->scanned.target->kind;
    if (!python->search_count) // one that is ending has freed its modules
        return kind != TARGET_EXITING && has_python(&scan->snapshot.header);
    bool has_loss = false, has_unclear = has_much_with_no_variable(scan);
    for (size_t i = 0; i < scan->snapshot.samples.count; i++) {
        has_loss |= scan_python_fate(scan, i) == PYTHON_LOST;
        has_unclear |=
            scan_python_fate(scan, i) == PYTHON_UNCLEAR && scan_fate(scan, i) == FATE_HELD;
    }
    bool is_cheap = are_passes_cheap(scan, spent_ns);
    unsigned wanted_count = has_loss      ? (is_cheap ? AMPLE_QUIET_PASSES : 1 + LEAST_QUIET_PASSES)
                            : has_unclear ? 2
                                          : 0;
    return kind == TARGET_RUNNING && quiet_count < wanted_count &&
           python->search_count < (is_cheap ? MOST_PASSES : USUAL_MOST_PASSES);
}

static bool search_python(struct scan *scan, struct failure *failure) {
    struct python_scan *python = &scan->python;
    uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    unsigned quiet_count = 0;
    for (uint64_t spent_ns = 0; wants_python_search(scan, quiet_count, spent_ns);
         spent_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) {
        if (python->search_count && scan->deadline_ns &&
            clock_ns(CLOCK_MONOTONIC) + spent_ns / python->search_count > scan->deadline_ns) {
            scan->missed_deadline = true;
            break;
        }
        size_t moved_count = python->moved_count;
        if (!python_scan_search(python, &scan->scanned, &scan->snapshot,
                                scan->pass_count + python->search_count + 1, failure) ||
            !drop_freed_samples(scan, failure))
            return false;
        quiet_count = python->moved_count > moved_count ? 1 : quiet_count + 1;
        scan->has_unread_swap |= scan->scanned.target->has_skipped_swap;
    }
    return true;
}

// The ledger knows where some objects are, which tests the walk of jemalloc's structures.
static bool check_samples(const struct scan *scan, struct failure *failure) {
    uint64_t missing_count = 0, count = 0;
    for (size_t i = 0; i < scan->snapshot.samples.count; i++) {
        missing_count += scan->objects[i] == SAMPLE_NOT_FOUND;
        count += scan->objects[i] != SAMPLE_FREED;
    }
    return !is_too_many(missing_count, count) ||
           (scan->snapshot.header.flags & LEDGER_ARENA_DISCARDED) ||
           fail_damaged(scan, "sampled objects are not in its heap", missing_count, count, failure);
}

// Reading symbols took time, so the samples of a process that lives on are read again.
static bool take_samples(struct scan *scan, struct failure *failure) {
    struct target *target = scan->scanned.target;
    if (target->kind != TARGET_RUNNING && target->kind != TARGET_PAUSED)
        return true;
    snapshot_end(&scan->snapshot);
    scan->snapshot = (struct snapshot){0};
    return (!target->pause || target->pause(target, failure)) &&
           read_samples(target, &scan->snapshot, true, failure);
}

// Naming a frame can take longer than all the rest, so those that no sample has are blanked.
static void blank_unused_frames(struct snapshot *snapshot) {
    bool *is_used = calloc(snapshot->frames.count + 1, sizeof *is_used);
    ARRAY_EACH (sample, snapshot->samples) {
        struct profile_span frames = snapshot->sites.items[sample->site].frames;
        for (uint32_t i = 0; i < frames.count; i++)
            is_used[snapshot->stack_frames.items[frames.first + i]] = true;
    }
    for (size_t i = 0; i < snapshot->frames.count; i++)
        if (!is_used[i])
            snapshot->frames.items[i] = (struct ledger_frame){0};
    free(is_used);
}

static void drop_held_samples(struct scan *scan) {
    snapshot_sample_list *samples = &scan->snapshot.samples;
    size_t kept = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (scan_fate(scan, i) == FATE_HELD)
            scan->dropped_bytes += samples->items[i].weight_bytes;
        else
            samples->items[kept++] = samples->items[i];
    }
    samples->count = kept;
    SORT(*samples, by_birth);
    find_sampled_objects(scan);
    blank_unused_frames(&scan->snapshot);
}

bool scan_heap(struct scan *scan, struct target *target, const struct scan_options *options,
               struct failure *failure) {
    // The other half is for the process, which may be growing.
    uint64_t allowed_bytes =
        options->allowed_bytes ? options->allowed_bytes : free_memory_bytes() / 2;
    *scan = (struct scan){.scanned = {.target = target, .allowed_bytes = allowed_bytes}};
    scan->hurry_ns = options->hurry_ns;
    scan->deadline_ns = options->deadline_ns;
    scan->account = profile_new();
    bool is_done = prepare(scan, options, failure) && take_samples(scan, failure);
    if (is_done && target->measure)
        target->measure(target, &scan->snapshot.header, scan->account);
    if (is_done && options->skips_inherited)
        drop_inherited(&scan->snapshot);
    is_done = is_done && first_pass(scan, failure) && later_passes(scan, failure) &&
              (scan->pass_count == 1 || drop_freed_samples(scan, failure)) &&
              search_python(scan, failure);
    if (target->resume)
        target->resume(target);
    progress_clear();
    is_done = is_done && check_samples(scan, failure);
    if (is_done && options->only_finds_losses)
        drop_held_samples(scan);
    return is_done;
}

void scan_end(struct scan *scan) {
    python_scan_end(&scan->python);
    edges_end(&scan->suspects.edges);
    free(scan->suspects.fates);
    ownership_end(&scan->ownership);
    graph_end(&scan->graph);
    sweep_end(&scan->first);
    free(scan->objects);
    free(scan->scanned.notes);
    profile_free(scan->account);
    snapshot_end(&scan->snapshot);
    modules_end(&scan->scanned.modules);
}
