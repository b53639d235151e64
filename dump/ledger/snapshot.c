// Records are read in the opposite order to the one that they are written in: samples, sites,
// stacks, text frames, functions, frames, modules. Whatever a record refers to was published before
// it, and so is found.
#include "dump/ledger/snapshot.h"

#include "dump/base/build_id.h"
#include "dump/base/label_list.h"
#include "dump/ledger/ledger_scan.h"
#include "dump/ledger/sample_merge.h"

#include <math.h>
#include <stdlib.h>

enum { PEAK_TRIES = 3 };

// What was read of a record, under its place in the ledger. Each array is in order of `ref`.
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

struct read_stack {
    ledger_ref ref;
    uint32_t own_site, inherited_site; // of the snapshot, or PROFILE_NONE
    struct profile_span frames;
};

struct read_function {
    ledger_ref ref;
    uint32_t first_line;
    size_t name, file; // in the snapshot's text
};

struct reading {
    struct snapshot *snapshot;
    const struct ledger_header *since;
    struct sample_merge merge;
    ARRAY(struct read_site) sites;
    ARRAY(struct read_labelled) labelled;
    ARRAY(struct read_stack) stacks;
    ARRAY(struct ledger_text_frame) text_frames;
    ARRAY(struct read_function) functions;
};

static int compare_refs(const void *key, const void *item) {
    ledger_ref wanted = *(const ledger_ref *)key, found = *(const ledger_ref *)item;
    return (wanted > found) - (wanted < found);
}

#define FIND(array, wanted_ref)                                                                  \
    ((array).count ? bsearch(&(wanted_ref), (array).items, (array).count, sizeof *(array).items, \
                             compare_refs)                                                       \
                   : NULL)

enum ledger_status ledger_read_header(const struct ledger_source *source,
                                      struct ledger_header *header) {
    memset(header, 0, sizeof *header);
    // Another version's header may be of another size.
    if (!source->read(source->context, 0, header, offsetof(struct ledger_header, size_bytes)))
        return LEDGER_UNREADABLE;
    if (memcmp(header->magic, LEDGER_MAGIC, sizeof header->magic) != 0)
        return LEDGER_FOREIGN;
    if (header->version == 0 || header->version > LEDGER_VERSION)
        return header->version ? LEDGER_TOO_NEW : LEDGER_DAMAGED;
    size_t size = header->version == 1 ? LEDGER_VERSION_1_HEADER_BYTES : sizeof *header;
    if (!source->read(source->context, 0, header, size))
        return LEDGER_UNREADABLE;
    bool is_sound = memchr(header->program, '\0', sizeof header->program) &&
                    memchr(header->host, '\0', sizeof header->host) &&
                    label_list_size(header->labels, sizeof header->labels) &&
                    header->size_bytes <= LEDGER_MAX_BYTES && header->started_ns < LEDGER_VALUE_MAX;
    return is_sound ? LEDGER_OK : LEDGER_DAMAGED;
}

static enum ledger_status add_text(struct snapshot *snapshot, const char *text, size_t size,
                                   size_t *at) {
    *at = snapshot->text.count;
    char *copy = ARRAY_EXTEND(snapshot->text, size);
    if (!copy)
        return LEDGER_NO_MEMORY;
    memcpy(copy, text, size);
    return LEDGER_OK;
}

static enum ledger_status take_sample(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_sample *record = scanned->fields;
    if (!record->born || record->born == LEDGER_BORN_REWRITING)
        return LEDGER_OK;
    if (record->born > LEDGER_VALUE_MAX || record->weight_bytes > LEDGER_VALUE_MAX ||
        record->size > record->weight_bytes || !record->weight_objects)
        return LEDGER_DAMAGED;
    if (reading->since &&
        record->born <= reading->since->lanes[record->born % LEDGER_LANES].latest_born)
        return LEDGER_OK;
    if (record->born > reading->snapshot->uptime_ns)
        reading->snapshot->uptime_ns = record->born;
    struct snapshot_sample sample = {
        .born = record->born,
        .size = record->size,
        .weight_bytes = record->weight_bytes,
        .weight_objects = record->weight_objects,
        .count = 1,
        .address = record->address,
        .site = record->site,
        .labelled_site = record->labelled_site,
    };
    return sample_merge_add(&reading->merge, reading->snapshot, &sample);
}

static enum ledger_status take_labelled(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_labelled_site *record = scanned->fields;
    if (!record->born)
        return LEDGER_OK;
    struct read_labelled *labelled = ARRAY_EXTEND(reading->labelled, 1);
    if (!labelled)
        return LEDGER_NO_MEMORY;
    *labelled = (struct read_labelled){scanned->ref, PROFILE_NONE, *record};
    return LEDGER_OK;
}

static enum ledger_status take_site(void *context, const struct scanned_record *scanned) {
    struct read_site *site = ARRAY_EXTEND(((struct reading *)context)->sites, 1);
    if (!site)
        return LEDGER_NO_MEMORY;
    *site = (struct read_site){.ref = scanned->ref,
                               .record = *(const struct ledger_site *)scanned->fields};
    return LEDGER_OK;
}

static enum ledger_status take_stack(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_stack *record = scanned->fields;
    const uint16_t *units = scanned->tail;
    size_t first = reading->snapshot->stack_frames.count, depth = 0;
    struct read_stack *stack = ARRAY_EXTEND(reading->stacks, 1);
    uint32_t *frames = ARRAY_EXTEND(reading->snapshot->stack_frames, record->unit_count);
    if (!stack || !frames)
        return LEDGER_NO_MEMORY;
    for (size_t i = 0; i < record->unit_count; i++) {
        uint32_t frame = units[i];
        if (frame >= LEDGER_WIDE_FRAME) {
            if (++i == record->unit_count)
                return LEDGER_DAMAGED;
            frame = (frame - LEDGER_WIDE_FRAME) << 16 | units[i];
        }
        frames[depth++] = frame;
    }
    reading->snapshot->stack_frames.count = first + depth;
    *stack = (struct read_stack){
        scanned->ref, PROFILE_NONE, PROFILE_NONE, {(uint32_t)first, (uint32_t)depth}};
    return depth <= DEPTH_MAX + 1 && first + depth < UINT32_MAX ? LEDGER_OK : LEDGER_DAMAGED;
}

static enum ledger_status take_frame(void *context, const struct scanned_record *scanned) {
    struct ledger_frame *frame = ARRAY_EXTEND(((struct reading *)context)->snapshot->frames, 1);
    if (!frame)
        return LEDGER_NO_MEMORY;
    *frame = *(const struct ledger_frame *)scanned->fields;
    return LEDGER_OK;
}

static enum ledger_status take_text_frame(void *context, const struct scanned_record *scanned) {
    struct ledger_text_frame *frame = ARRAY_EXTEND(((struct reading *)context)->text_frames, 1);
    if (!frame)
        return LEDGER_NO_MEMORY;
    *frame = *(const struct ledger_text_frame *)scanned->fields;
    return LEDGER_OK;
}

static enum ledger_status take_function(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const char *text = scanned->tail;
    size_t size = scanned->tail_bytes, name_size = strnlen(text, size) + 1;
    if (name_size >= size || text[size - 1])
        return LEDGER_DAMAGED;
    struct read_function *function = ARRAY_EXTEND(reading->functions, 1);
    if (!function || add_text(reading->snapshot, text, size, &function->name))
        return LEDGER_NO_MEMORY;
    function->ref = scanned->ref;
    function->first_line = ((const struct ledger_function *)scanned->fields)->first_line;
    function->file = function->name + name_size;
    return LEDGER_OK;
}

static enum ledger_status join_text_frames(struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    ARRAY_EACH (record, reading->text_frames) {
        const struct read_function *function = FIND(reading->functions, record->function);
        if (!function || record->frame < LEDGER_FIRST_FRAME ||
            record->frame >= snapshot->frames.count)
            return LEDGER_DAMAGED;
        struct snapshot_text_frame *frame = ARRAY_EXTEND(snapshot->text_frames, 1);
        if (!frame)
            return LEDGER_NO_MEMORY;
        *frame = (struct snapshot_text_frame){record->frame, record->line, function->first_line,
                                              function->name, function->file};
    }
    return LEDGER_OK;
}

static enum ledger_status take_module(void *context, const struct scanned_record *scanned) {
    struct snapshot *snapshot = ((struct reading *)context)->snapshot;
    const struct ledger_module *record = scanned->fields;
    const char *path = scanned->tail;
    size_t path_size = scanned->tail_bytes;
    if (path_size == 0 || path[path_size - 1] || record->build_id_bytes > sizeof record->build_id)
        return LEDGER_DAMAGED;
    struct snapshot_module *module = ARRAY_EXTEND(snapshot->modules, 1);
    if (!module)
        return LEDGER_NO_MEMORY;
    *module = (struct snapshot_module){
        .start = record->start,
        .limit = record->limit,
        .file_offset = record->file_offset,
        .load_bias = record->load_bias,
        .inode = record->inode,
        .modified_ns = record->modified_ns,
        .is_program = record->is_program,
    };
    build_id_text(record->build_id, record->build_id_bytes, module->build_id);
    return add_text(snapshot, path, path_size, &module->path);
}

static enum ledger_status check_frames(const struct snapshot *snapshot) {
    ARRAY_EACH (frame, snapshot->stack_frames)
        if (*frame >= snapshot->frames.count)
            return LEDGER_DAMAGED;
    ARRAY_EACH (frame, snapshot->frames)
        if (frame->module > snapshot->modules.count)
            return LEDGER_DAMAGED;
    return LEDGER_OK;
}

static bool add_checked(uint64_t *sum, uint64_t amount) {
    *sum += amount;
    return amount <= LEDGER_VALUE_MAX && *sum <= LEDGER_VALUE_MAX;
}

static bool add_totals(struct snapshot_site *site, const struct ledger_totals *totals,
                       uint64_t peak_number) {
    bool has_changed = totals->peak_number >= peak_number;
    site->objects_variance += totals->objects_variance;
    site->bytes_variance += totals->bytes_variance;
    return add_checked(&site->alloc_objects, totals->alloc_objects) &&
           add_checked(&site->alloc_bytes, totals->alloc_bytes) &&
           add_checked(&site->peak_objects,
                       has_changed ? totals->peak_objects : totals->live_objects) &&
           add_checked(&site->peak_bytes, has_changed ? totals->peak_bytes : totals->live_bytes) &&
           isfinite(site->objects_variance) && isfinite(site->bytes_variance);
}

static enum ledger_status gather_sites(struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    uint64_t all_bytes = 0, all_objects = 0, all_peak_bytes = 0, all_peak_objects = 0;
    ARRAY_EACH (site, reading->sites) {
        struct read_stack *stack = FIND(reading->stacks, site->record.stack);
        if (!stack)
            return LEDGER_DAMAGED;
        bool is_inherited = ledger_is_inherited(&snapshot->header, site->ref);
        uint32_t *index = is_inherited ? &stack->inherited_site : &stack->own_site;
        if (*index == PROFILE_NONE) {
            *index = (uint32_t)snapshot->sites.count;
            if (!ARRAY_EXTEND(snapshot->sites, 1))
                return LEDGER_NO_MEMORY;
            snapshot->sites.items[*index].frames = stack->frames;
            snapshot->sites.items[*index].is_inherited = is_inherited;
        }
        site->index = *index;
        if (!add_totals(&snapshot->sites.items[site->index], &site->record.totals,
                        snapshot->header.peak_number))
            return LEDGER_DAMAGED;
    }
    // So that no sum over a profile can overflow.
    ARRAY_EACH (site, snapshot->sites)
        if (!add_checked(&all_bytes, site->alloc_bytes) ||
            !add_checked(&all_objects, site->alloc_objects) ||
            !add_checked(&all_peak_bytes, site->peak_bytes) ||
            !add_checked(&all_peak_objects, site->peak_objects))
            return LEDGER_DAMAGED;
    return LEDGER_OK;
}

// Returns the size of the label list, or 0 if one of its records has been reused.
static size_t join_text(const struct reading *reading, const struct read_labelled *first,
                        char text[LEDGER_LABELS_MAX]) {
    size_t size = 0;
    for (const struct read_labelled *piece = first;
         piece && piece->record.born == first->record.born && size < LEDGER_LABELS_MAX;
         piece = FIND(reading->labelled, piece->record.more_text)) {
        memcpy(text + size, piece->record.text, sizeof piece->record.text);
        size += sizeof piece->record.text;
    }
    return label_list_size(text, size);
}

// The two were read at different moments, so a part can be ahead of its whole.
static void take_part(uint64_t *whole, uint64_t *part) {
    if (*part > *whole)
        *part = *whole;
    *whole -= *part;
}

static enum ledger_status split_labelled(struct reading *reading, struct read_labelled *labelled) {
    _Static_assert(LEDGER_LABELS_MAX % sizeof labelled->record.text == 0, "pieces fill the buffer");
    struct snapshot *snapshot = reading->snapshot;
    char text[LEDGER_LABELS_MAX];
    size_t size = join_text(reading, labelled, text);
    if (size == 0)
        return LEDGER_OK;
    const struct read_site *site = FIND(reading->sites, labelled->record.site);
    labelled->index = (uint32_t)snapshot->sites.count;
    struct snapshot_site *part = ARRAY_EXTEND(snapshot->sites, 1);
    if (!part)
        return LEDGER_NO_MEMORY;
    if (!site || !add_totals(part, &labelled->record.part.totals, snapshot->header.peak_number))
        return LEDGER_DAMAGED;
    struct snapshot_site *whole = &snapshot->sites.items[site->index];
    part->frames = whole->frames;
    part->is_inherited = whole->is_inherited;
    take_part(&whole->alloc_objects, &part->alloc_objects);
    take_part(&whole->alloc_bytes, &part->alloc_bytes);
    take_part(&whole->peak_objects, &part->peak_objects);
    take_part(&whole->peak_bytes, &part->peak_bytes);
    whole->objects_variance -= part->objects_variance;
    whole->bytes_variance -= part->bytes_variance;
    return add_text(snapshot, text, size, &part->labels);
}

// Turns each sample's references into the index of its site, and sums what is live there.
static enum ledger_status place_samples(struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    size_t kept = 0;
    uint64_t all_bytes = 0, all_objects = 0;
    ARRAY_EACH (sample, snapshot->samples) {
        const struct read_site *site = FIND(reading->sites, sample->site);
        if (!site || !add_checked(&all_bytes, sample->weight_bytes) ||
            !add_checked(&all_objects, sample->weight_objects))
            return LEDGER_DAMAGED;
        sample->site = site->index;
        if (sample->labelled_site) {
            // A labelled site is reused only when nothing is live there: the sample has been freed.
            const struct read_labelled *labelled = FIND(reading->labelled, sample->labelled_site);
            if (!labelled || labelled->index == PROFILE_NONE ||
                labelled->record.born > sample->born)
                continue;
            sample->site = labelled->index;
        }
        snapshot->sites.items[sample->site].live_objects += sample->weight_objects;
        snapshot->sites.items[sample->site].live_bytes += sample->weight_bytes;
        snapshot->samples.items[kept++] = *sample;
    }
    snapshot->samples.count = kept;
    return LEDGER_OK;
}

// The totals give the peak exactly if the mark stood still while they were read. If it keeps
// rising, the peak is now, and is as good as any reading of a moving heap.
static enum ledger_status read_totals(struct ledger_scan *scan, struct reading *reading) {
    struct ledger_header *header = &reading->snapshot->header;
    enum ledger_status status = LEDGER_OK;
    for (int tries = 0; status == LEDGER_OK && tries < PEAK_TRIES; tries++) {
        reading->labelled.count = reading->sites.count = 0;
        uint64_t peak_number;
        if ((status = ledger_read_header(scan->source, header)) ||
            (status = ledger_scan(scan, LEDGER_LABELLED_SITES, take_labelled, reading)) ||
            (status = ledger_scan(scan, LEDGER_SITES, take_site, reading)) ||
            !scan->source->read(scan->source->context, offsetof(struct ledger_header, peak_number),
                                &peak_number, sizeof peak_number) ||
            peak_number == header->peak_number)
            break;
    }
    return status;
}

static void forget_allocated(struct ledger_totals *totals) {
    totals->alloc_objects = totals->alloc_bytes = 0;
    totals->objects_variance = totals->bytes_variance = 0;
}

static void forget_inherited(struct reading *reading) {
    const struct ledger_header *header = &reading->snapshot->header;
    ARRAY_EACH (site, reading->sites)
        if (ledger_is_inherited(header, site->ref))
            forget_allocated(&site->record.totals);
    ARRAY_EACH (labelled, reading->labelled)
        if (ledger_is_inherited(header, labelled->record.site))
            forget_allocated(&labelled->record.part.totals);
}

static enum ledger_status read_records(struct ledger_scan *scan, struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    enum ledger_status status;
    // Offset 0 of the text is the empty label list.
    if (!ARRAY_EXTEND(snapshot->frames, LEDGER_FIRST_FRAME) || !ARRAY_EXTEND(snapshot->text, 1))
        return LEDGER_NO_MEMORY;
    if ((status = ledger_scan(scan, LEDGER_SAMPLES, take_sample, reading)))
        return status;
    size_t most_sites = ledger_scan_bytes(scan, LEDGER_SITES) / sizeof(struct ledger_site);
    ARRAY_RESERVE(reading->sites, most_sites);
    ARRAY_RESERVE(reading->stacks, most_sites);
    ARRAY_RESERVE(snapshot->sites, most_sites);
    ARRAY_RESERVE(snapshot->stack_frames,
                  ledger_scan_bytes(scan, LEDGER_STACKS) / sizeof(uint16_t));
    if ((status = read_totals(scan, reading)) ||
        (status = ledger_scan(scan, LEDGER_STACKS, take_stack, reading)) ||
        (status = ledger_scan(scan, LEDGER_TEXT_FRAMES, take_text_frame, reading)) ||
        (status = ledger_scan(scan, LEDGER_FUNCTIONS, take_function, reading)) ||
        (status = ledger_scan(scan, LEDGER_FRAMES, take_frame, reading)) ||
        (status = ledger_scan(scan, LEDGER_MODULES, take_module, reading)) ||
        (status = check_frames(snapshot)) || (status = join_text_frames(reading)))
        return status;
    if (scan->source->since_fork)
        forget_inherited(reading);
    if ((status = gather_sites(reading)))
        return status;
    ARRAY_EACH (labelled, reading->labelled)
        if (labelled->record.site && (status = split_labelled(reading, labelled)))
            return status;
    return place_samples(reading);
}

static uint64_t latest_birth(const struct ledger_header *header) {
    uint64_t latest = 0;
    for (int lane = 0; lane < LEDGER_LANES; lane++) {
        uint64_t born = header->lanes[lane].latest_born;
        if (born > latest && born <= LEDGER_VALUE_MAX)
            latest = born;
    }
    return latest;
}

static void note_moment(const struct ledger_source *source, struct snapshot *snapshot) {
    const struct ledger_header *header = &snapshot->header;
    uint64_t now = source->is_running ? clock_ns(CLOCK_MONOTONIC) : 0;
    if (now > header->started_clock_ns && now - header->started_clock_ns > snapshot->uptime_ns)
        snapshot->uptime_ns = now - header->started_clock_ns;
    if (latest_birth(header) > snapshot->uptime_ns)
        snapshot->uptime_ns = latest_birth(header);
    snapshot->time_ns =
        source->is_running ? clock_ns(CLOCK_REALTIME) : header->started_ns + snapshot->uptime_ns;
    snapshot->rate = source->is_running ? ledger_current_rate(header) : header->rate;
}

enum ledger_status snapshot_read(const struct ledger_source *source, struct snapshot *snapshot) {
    memset(snapshot, 0, sizeof *snapshot);
    enum ledger_status status = ledger_read_header(source, &snapshot->header);
    if (status)
        return status;
    note_moment(source, snapshot);
    struct reading reading = {.snapshot = snapshot,
                              .since = source->since,
                              .merge = sample_merge_for(latest_birth(&snapshot->header))};
    reading.merge.is_off = source->keeps_samples_apart;
    struct ledger_scan scan = {.source = source};
    status = read_records(&scan, &reading);
    note_moment(source, snapshot);
    ledger_scan_end(&scan);
    sample_merge_end(&reading.merge);
    free(reading.sites.items);
    free(reading.labelled.items);
    free(reading.stacks.items);
    free(reading.text_frames.items);
    free(reading.functions.items);
    return status;
}

void snapshot_end(struct snapshot *snapshot) {
    free(snapshot->modules.items);
    free(snapshot->frames.items);
    free(snapshot->text_frames.items);
    free(snapshot->stack_frames.items);
    free(snapshot->sites.items);
    free(snapshot->samples.items);
    free(snapshot->text.items);
}
