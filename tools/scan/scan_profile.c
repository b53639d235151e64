// Turns a scan's findings into labels. Each finding becomes a site of its own in a copy of the
// snapshot, so the profile is made, and its exact samples merged, in the usual way.
#include "dump/base/label_list.h"
#include "dump/ledger/sample_merge.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/scan/fates.h"
#include "tools/scan/loss_paths.h"
#include "tools/scan/scan.h"

#include <fnmatch.h>
#include <inttypes.h>

// Each lost object that has no leader yet becomes one, and takes all that it reaches, earlier
// leaders included. Those that are left in the end are the direct losses.

struct cliques {
    const struct suspects *suspects;
    uint32_t *leaders; // each object's, plus one; a leader that has been taken has another's
    uint8_t *flags;
    ARRAY(uint32_t) pending;
};

static void lead(struct cliques *cliques, uint32_t leader) {
    const struct suspects *suspects = cliques->suspects;
    if (suspects->fates[leader] != FATE_LOST || cliques->leaders[leader])
        return;
    cliques->leaders[leader] = leader + 1;
    for (*APPEND(cliques->pending) = leader; cliques->pending.count;) {
        uint32_t source = cliques->pending.items[--cliques->pending.count];
        EDGES_EACH(edge, suspects->edges, source) {
            uint32_t id = edge->target, *its_leader = &cliques->leaders[id];
            if (edge->flags != FATE_MOVING || suspects->fates[id] != FATE_LOST || id == source)
                continue;
            if (id == leader)
                cliques->flags[leader] = LOSS_IN_CYCLE;
            if (!*its_leader)
                *APPEND(cliques->pending) = id;
            if (!*its_leader || *its_leader == id + 1)
                *its_leader = leader + 1;
        }
    }
}

static uint32_t final_leader(uint32_t *leaders, uint32_t id) {
    while (leaders[id] != id + 1) {
        leaders[id] = leaders[leaders[id] - 1]; // halves the way for those who come later
        id = leaders[id] - 1;
    }
    return id;
}

// Returns the flags of each object, which the caller frees. Of a cycle's members, the one that
// comes first in `oldest_first` is the direct loss.
static uint8_t *classify_losses(const struct suspects *suspects, const uint32_t *oldest_first,
                                size_t count) {
    uint32_t id_count = suspects->map->id_count;
    struct cliques cliques = {suspects, calloc(id_count + 1, sizeof *cliques.leaders),
                              .flags = calloc(id_count + 1, sizeof *cliques.flags)};
    for (size_t i = 0; i < count; i++)
        lead(&cliques, oldest_first[i]);
    for (uint32_t id = 0; id < id_count; id++)
        lead(&cliques, id);
    for (uint32_t id = 0; id < id_count; id++) {
        if (!cliques.leaders[id])
            continue;
        uint32_t leader = final_leader(cliques.leaders, id);
        cliques.flags[id] =
            (cliques.flags[leader] & LOSS_IN_CYCLE) | (leader == id ? LOSS_DIRECT : 0);
    }
    free(cliques.leaders);
    free(cliques.pending.items);
    return cliques.flags;
}

// What is not found by a root's name.
enum reason {
    REASON_ROOT,
    REASON_PYTHON_VARIABLE,
    REASON_PYTHON_SPARE,
    REASON_PYTHON_IMMORTAL,
    REASON_PYTHON_TEXT,
    REASON_FREED,
    REASON_MOVING,
    REASON_SUPPRESSED,
    REASON_DEAD_STACK,
    REASON_TAGGED,
    REASON_UNALIGNED,
    REASON_END_POINTER,
    REASON_STILL_MOVING,
    REASON_SWAP,
    REASON_NOT_FOUND,
    REASON_GO_HEAP,
    REASON_PYTHON_DOUBTFUL,
    REASON_PYTHON_CYCLE,
    REASON_UNCONFIRMED,
    REASON_LOST,
    REASON_NEVER_RELEASED,
    REASON_LOST_IN_CYCLES,
};

static const struct {
    const char *held, *holder;
} REASONS[] = {
    [REASON_ROOT] = {HELD_HELD, NULL},
    [REASON_PYTHON_VARIABLE] = {HELD_HELD, NULL},
    [REASON_PYTHON_SPARE] = {HELD_HELD, "[freed, and kept by Python for reuse]"},
    [REASON_PYTHON_IMMORTAL] = {HELD_HELD, "[an immortal object]"},
    [REASON_PYTHON_TEXT] = {HELD_HELD, "[C code keeps its text]"},
    [REASON_FREED] = {HELD_HELD, "[freed during the scan]"},
    [REASON_MOVING] = {HELD_HELD, "[its pointer was moving]"},
    [REASON_SUPPRESSED] = {HELD_HELD, HOLDER_SUPPRESSED},
    [REASON_DEAD_STACK] = {HELD_DOUBTFUL, "[only dead stack leads to it]"},
    [REASON_TAGGED] = {HELD_DOUBTFUL, "[only a tagged pointer leads to it]"},
    [REASON_UNALIGNED] = {HELD_DOUBTFUL, "[only an unaligned pointer leads to it]"},
    [REASON_END_POINTER] = {HELD_DOUBTFUL, "[only an end pointer leads to it]"},
    [REASON_STILL_MOVING] = {HELD_DOUBTFUL, "[still moving]"},
    [REASON_SWAP] = {HELD_DOUBTFUL, "[swap was not read]"},
    [REASON_NOT_FOUND] = {HELD_DOUBTFUL, "[not in the heap]"},
    [REASON_GO_HEAP] = {HELD_DOUBTFUL, "[only Go's heap, which may be garbage, leads to it]"},
    [REASON_PYTHON_DOUBTFUL] = {HELD_DOUBTFUL, "[only a stale or inner pointer leads to it]"},
    [REASON_PYTHON_CYCLE] = {HELD_DOUBTFUL, HOLDER_UNCOLLECTED},
    [REASON_UNCONFIRMED] = {HELD_DOUBTFUL, "[seems lost, with no time to make sure]"},
    [REASON_NEVER_RELEASED] = {HELD_LOST, HOLDER_NEVER_RELEASED},
    [REASON_LOST] = {HELD_LOST, HOLDER_LOST},
    [REASON_LOST_IN_CYCLES] = {HELD_LOST, HOLDER_LOST_IN_CYCLES},
};

struct finding {
    uint32_t site, reason, path, other_root, is_direct;
    struct loss_path loss_path;
    struct python_finding python;
};

struct labeller {
    const struct scan *scan;
    struct snapshot labelled;
    uint8_t *losses;
    struct loss_paths loss_paths;
    int64_t *movement; // for each site: its samples that were moving, less those that seem lost
    bool has_python_loss;
    struct key_table findings; // one for each site that has been added
};

// `reason` is the one that holds if nothing casts doubt on the loss.
static enum reason reason_for_loss(const struct labeller *labeller, uint32_t site,
                                   enum reason reason) {
    if (labeller->scan->has_unread_swap)
        return REASON_SWAP;
    if (reason == REASON_NEVER_RELEASED && labeller->scan->missed_deadline)
        return REASON_UNCONFIRMED;
    // Where most of a site's suspects proved to be moving, the rest have only been luckier.
    if (labeller->movement[site] >= 0)
        return REASON_STILL_MOVING;
    return reason;
}

// To the passes, Python's pools are a mapping like any other, with all their stale words.
static bool is_held_by_a_mapping(const struct scan *scan, size_t sample) {
    uint32_t path =
        scan_fate(scan, sample) == FATE_HELD ? scan->graph.nodes[scan->objects[sample]].path : 0;
    return path && scan->ownership.paths.items[path].root ==
                       string_table_find(&scan->graph.root_names, ANONYMOUS_MAPPING);
}

// Go's heap is a mapping, full of garbage until the next collection. Its goroutines' stacks lie in
// it, so it can also pass for the stack of a thread.
static bool is_held_by_go(const struct scan *scan, uint32_t id) {
    uint32_t root = scan->ownership.paths.items[scan->graph.nodes[id].path].root;
    return scan->snapshot.header.flags & LEDGER_MAY_EXIT_UNSEEN &&
           fnmatch("@(" ANONYMOUS_MAPPING "|mapping of ?anon*|stack of *)",
                   string_table_get(&scan->graph.root_names, root), FNM_EXTMATCH) == 0;
}

// False if the search of Python's objects leaves the sample to the passes.
static bool find_in_python(const struct labeller *labeller, size_t sample,
                           struct finding *finding) {
    static const enum reason BY_FATE[] = {
        [PYTHON_HELD] = REASON_PYTHON_VARIABLE,     [PYTHON_SPARE] = REASON_PYTHON_SPARE,
        [PYTHON_IMMORTAL] = REASON_PYTHON_IMMORTAL, [PYTHON_TEXT] = REASON_PYTHON_TEXT,
        [PYTHON_DOUBTFUL] = REASON_PYTHON_DOUBTFUL, [PYTHON_CYCLE] = REASON_PYTHON_CYCLE,
        [PYTHON_UNCLEAR] = REASON_PYTHON_DOUBTFUL,  [PYTHON_LOST] = REASON_NEVER_RELEASED,
    };
    const struct scan *scan = labeller->scan;
    enum python_fate fate = scan_python_fate(scan, sample);
    if (fate == PYTHON_FOREIGN || (fate == PYTHON_UNCLEAR && !is_held_by_a_mapping(scan, sample)))
        return false;
    finding->python = scan->python.findings[sample];
    finding->reason = fate == PYTHON_LOST ? reason_for_loss(labeller, finding->site, BY_FATE[fate])
                                          : BY_FATE[fate];
    finding->is_direct = finding->python.is_direct;
    return true;
}

static struct finding find(struct labeller *labeller, size_t sample) {
    static const enum reason BY_FATE[] = {
        [FATE_FREE] = REASON_FREED,
        [FATE_HELD] = REASON_ROOT,
        [FATE_MOVING] = REASON_MOVING,
        [FATE_EXCUSED] = REASON_SUPPRESSED,
        [FATE_DEAD_STACK] = REASON_DEAD_STACK,
        [FATE_TAGGED] = REASON_TAGGED,
        [FATE_UNALIGNED] = REASON_UNALIGNED,
        [FATE_END_POINTER] = REASON_END_POINTER,
        [FATE_LOST] = REASON_LOST,
    };
    const struct scan *scan = labeller->scan;
    uint32_t id = scan->objects[sample];
    struct finding finding = {.site = scan->snapshot.samples.items[sample].site,
                              .reason = BY_FATE[scan_fate(scan, sample)]};
    if (find_in_python(labeller, sample, &finding))
        return finding;
    if (id == SAMPLE_NOT_FOUND) {
        finding.reason = REASON_NOT_FOUND;
    } else if (finding.reason == REASON_ROOT && is_held_by_go(scan, id)) {
        finding.reason = REASON_GO_HEAP;
    } else if (finding.reason == REASON_ROOT) {
        finding.path = scan->graph.nodes[id].path;
        finding.other_root = scan->graph.nodes[id].other_root;
    } else if (finding.reason == REASON_LOST) {
        finding.reason = reason_for_loss(
            labeller, finding.site,
            labeller->losses[id] & LOSS_IN_CYCLE ? REASON_LOST_IN_CYCLES : REASON_LOST);
        finding.is_direct = labeller->losses[id] & LOSS_DIRECT;
        if (finding.reason >= REASON_LOST)
            finding.loss_path = loss_path_of(&labeller->loss_paths, id);
    }
    return finding;
}

static void add_bytes(struct snapshot *snapshot, const char *bytes, size_t size) {
    memcpy(ARRAY_EXTEND(snapshot->text, size), bytes, size);
}

static void add_label(struct snapshot *snapshot, const char *key, const char *value) {
    add_bytes(snapshot, key, strlen(key) + 1);
    add_bytes(snapshot, value, strlen(value) + 1);
}

static void add_path_labels(struct labeller *labeller, const struct finding *finding) {
    const struct graph *graph = &labeller->scan->graph;
    const struct path *paths = labeller->scan->ownership.paths.items;
    add_label(&labeller->labelled, LABEL_HOLDER,
              string_table_get(&graph->root_names, paths[finding->path].root));
    char *chain = NULL;
    for (const struct path *part = &paths[finding->path]; part->class;
         part = &paths[part->parent]) {
        char *longer = format_text("%s%s%s", string_table_get(&graph->class_names, part->class),
                                   chain ? " -> " : "", chain ? chain : "");
        free(chain);
        chain = longer;
    }
    if (chain)
        add_label(&labeller->labelled, LABEL_HOLDER_CHAIN, chain);
    free(chain);
    if (finding->other_root)
        add_label(&labeller->labelled, LABEL_HOLDER_ALSO,
                  string_table_get(&graph->root_names, finding->other_root));
}

static void add_python_label(struct labeller *labeller, const char *key, uint32_t text) {
    if (text)
        add_label(&labeller->labelled, key, string_table_get(&labeller->scan->python.texts, text));
}

static void add_site(struct labeller *labeller, const struct finding *finding) {
    const struct snapshot *plain = &labeller->scan->snapshot;
    const struct snapshot_site *site = &plain->sites.items[finding->site];
    struct snapshot *labelled = &labeller->labelled;
    *APPEND(labelled->sites) = (struct snapshot_site){.frames = site->frames,
                                                      .labels = labelled->text.count,
                                                      .is_inherited = site->is_inherited,
                                                      .is_pooled = site->is_pooled};
    add_label(labelled, LABEL_HELD, REASONS[finding->reason].held);
    if (finding->reason == REASON_ROOT)
        add_path_labels(labeller, finding);
    else if (REASONS[finding->reason].holder)
        add_label(labelled, LABEL_HOLDER, REASONS[finding->reason].holder);
    add_python_label(labeller, LABEL_HOLDER, finding->python.holder);
    add_python_label(labeller, LABEL_HOLDER_SIZE, finding->python.size);
    add_python_label(labeller, LABEL_HOLDER_CHAIN, finding->python.chain);
    if (!label_find(plain->text.items + site->labels, LABEL_TYPE) &&
        !label_find(plain->header.labels, LABEL_TYPE))
        add_python_label(labeller, LABEL_TYPE, finding->python.type);
    if (finding->reason >= REASON_LOST)
        add_label(labelled, LABEL_LOSS, finding->is_direct ? LOSS_IS_DIRECT : LOSS_IS_INDIRECT);
    if (finding->loss_path.top) {
        add_label(labelled, LABEL_LOSS_TOP,
                  string_table_get(&labeller->loss_paths.texts, finding->loss_path.top));
        add_label(labelled, LABEL_LOSS_DEPTH, (char[]){(char)('0' + finding->loss_path.depth), 0});
    }
    for (const char *own = plain->text.items + site->labels; *own; own = label_next(own))
        if (strcmp(own, LABEL_HELD) != 0 && strcmp(own, LABEL_HOLDER) != 0)
            add_label(labelled, own, label_value(own));
    add_bytes(labelled, "", 1);
}

static uint32_t site_of(struct labeller *labeller, struct finding finding) {
    uint32_t first = (uint32_t)labeller->scan->snapshot.sites.count;
    size_t known_count = labeller->findings.keys.count;
    uint32_t number = key_table_add(&labeller->findings, &finding, sizeof finding);
    if (number == known_count)
        add_site(labeller, &finding);
    return first + number;
}

uint8_t *scan_losses(const struct scan *scan) {
    ARRAY(uint32_t) lost = {0};
    for (size_t i = 0; i < scan->snapshot.samples.count; i++)
        if (scan_fate(scan, i) == FATE_LOST)
            *APPEND(lost) = scan->objects[i];
    uint8_t *losses = lost.count ? classify_losses(&scan->suspects, lost.items, lost.count) : NULL;
    free(lost.items);
    return losses;
}

static void study_losses(struct labeller *labeller) {
    const struct scan *scan = labeller->scan;
    labeller->movement = calloc(scan->snapshot.sites.count + 1, sizeof *labeller->movement);
    for (size_t i = 0; i < scan->snapshot.samples.count; i++) {
        enum fate fate = scan_fate(scan, i);
        enum python_fate in_python = scan_python_fate(scan, i);
        bool has_moved =
            fate == FATE_MOVING || (scan->python.findings && scan->python.has_moved[i]);
        labeller->movement[scan->snapshot.samples.items[i].site] +=
            has_moved - (fate == FATE_LOST || in_python == PYTHON_LOST);
        labeller->has_python_loss |= in_python == PYTHON_LOST;
    }
}

static void label_samples(struct labeller *labeller) {
    const struct snapshot *plain = &labeller->scan->snapshot;
    struct snapshot *labelled = &labeller->labelled;
    memset(&labelled->sites, 0, sizeof labelled->sites);
    memset(&labelled->samples, 0, sizeof labelled->samples);
    memset(&labelled->text, 0, sizeof labelled->text);
    ARRAY_EACH (site, plain->sites)
        *APPEND(labelled->sites) = *site;
    add_bytes(labelled, plain->text.items, plain->text.count);
    size_t count = plain->samples.count;
    struct sample_merge merge = sample_merge_for(count ? plain->samples.items[count - 1].born : 0);
    for (size_t i = 0; i < count; i++) {
        struct snapshot_sample sample = plain->samples.items[i];
        sample.site = site_of(labeller, find(labeller, i));
        sample_merge_add(&merge, labelled, &sample);
    }
    sample_merge_end(&merge);
}

static void add_facts(const struct labeller *labeller, struct profile *profile) {
    const struct scan *scan = labeller->scan;
    ARRAY_EACH (fact, scan->account->comments)
        profile_add_comment(profile, profile_string(scan->account, *fact));
    profile_add_fact(profile, FACT_SCAN_PASSES, "%u", scan->pass_count);
    profile_add_fact(profile, FACT_SCAN_OBJECTS, "%" PRIu64,
                     scan->first.map.used_count + scan->python.latest.pooled_count);
    char *warning = python_scan_warning(&scan->python);
    if (warning)
        profile_add_fact(profile, FACT_WARNING, "%s", warning);
    free(warning);
    if (!labeller->losses && !labeller->has_python_loss)
        return;
    if (scan->has_unread_swap)
        profile_add_fact(profile, FACT_WARNING,
                         "part of the process is in swap, and may point to what seems lost; "
                         "--read-swap reads it, which brings it back into memory");
    if (labeller->has_python_loss && scan->missed_deadline)
        profile_add_fact(profile, FACT_WARNING,
                         "some of Python's objects seem lost, but there was no time to make sure; "
                         "`heaptally holders` does");
    if (!scan->is_settled)
        profile_add_fact(profile, FACT_WARNING,
                         "pointers were still moving after %u passes, so a few lost objects may "
                         "be held; --pause makes sure",
                         scan->pass_count);
    if (scan->scanned.target->kind == TARGET_CORE)
        profile_add_fact(profile, FACT_WARNING,
                         "a core dump has no epoll data and no MADV_DONTDUMP memory, so what only "
                         "they hold is called lost");
    if (scan->first.space.uses_io_uring)
        profile_add_fact(profile, FACT_WARNING,
                         "the process uses io_uring, and what only a request in flight holds is "
                         "called lost");
}

struct profile *scan_profile(const struct scan *scan, struct failure *failure) {
    uint8_t *losses = scan_losses(scan);
    struct labeller labeller = {.scan = scan, .labelled = scan->snapshot, .losses = losses};
    study_losses(&labeller);
    if (labeller.losses)
        labeller.loss_paths = loss_paths_find(&scan->scanned, &scan->suspects, labeller.losses);
    label_samples(&labeller);
    struct target *target = scan->scanned.target;
    struct profile *profile = target->profile(target, &labeller.labelled, failure);
    if (profile)
        add_facts(&labeller, profile);
    free(labeller.labelled.sites.items);
    free(labeller.labelled.samples.items);
    free(labeller.labelled.text.items);
    free(losses);
    loss_paths_end(&labeller.loss_paths);
    free(labeller.movement);
    key_table_end(&labeller.findings);
    return profile;
}
