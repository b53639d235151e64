#include "dump/ledger/read_sites.h"

#include "dump/base/label_list.h"

#include <math.h>

static enum ledger_status take_labelled(void *context, const struct scanned_record *scanned) {
    struct site_reading *reading = context;
    const struct ledger_labelled_site *record = scanned->fields;
    bool is_elsewhere = reading->site_kind == LEDGER_SITES && record->site &&
                        !ledger_wants_site(reading->source, record->site);
    if (!record->born || is_elsewhere)
        return LEDGER_OK;
    struct read_labelled *labelled = ARRAY_EXTEND(reading->labelled, 1);
    if (!labelled)
        return LEDGER_NO_MEMORY;
    *labelled = (struct read_labelled){scanned->ref, PROFILE_NONE, *record};
    return LEDGER_OK;
}

static enum ledger_status take_site(void *context, const struct scanned_record *scanned) {
    struct read_site *site = ARRAY_EXTEND(((struct site_reading *)context)->sites, 1);
    if (!site)
        return LEDGER_NO_MEMORY;
    *site = (struct read_site){.ref = scanned->ref,
                               .record = *(const struct ledger_site *)scanned->fields};
    return LEDGER_OK;
}

// The sites give the peak exactly if the high-water mark stood still while they were read. If it
// keeps rising, the peak is now, and is as good as any reading of a moving heap.
enum ledger_status read_sites(struct ledger_scan *scan, struct site_reading *reading) {
    enum { MOST_TRIES = 3 };
    reading->source = scan->source;
    struct ledger_header *header = &reading->snapshot->header;
    size_t most_sites = ledger_scan_bytes(scan, reading->site_kind) / sizeof(struct ledger_site);
    ARRAY_RESERVE(reading->sites, most_sites);
    ARRAY_RESERVE(*reading->result, most_sites);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        reading->labelled.count = reading->sites.count = 0;
        enum ledger_status status;
        if ((status = ledger_read_header(scan->source, header)) ||
            (status = ledger_scan(scan, reading->labelled_kind, take_labelled, reading)) ||
            (status = ledger_scan(scan, reading->site_kind, take_site, reading)))
            return status;
        uint64_t afterwards;
        memcpy(&reading->peak_number, (char *)header + reading->peak_number_offset,
               sizeof reading->peak_number);
        if (!scan->source->read(scan->source->context, reading->peak_number_offset, &afterwards,
                                sizeof afterwards) ||
            afterwards == reading->peak_number)
            break;
    }
    return LEDGER_OK;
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

// The frame that marks such a site is ours, so it is left out.
static void mark_if_pooled(const struct snapshot *snapshot, struct snapshot_site *site) {
    uint64_t mark = snapshot->header.python.pooled_address;
    site->is_pooled =
        mark && site->frames.count > 1 &&
        snapshot->frames.items[snapshot->stack_frames.items[site->frames.first]].address == mark;
    site->frames.first += site->is_pooled;
    site->frames.count -= site->is_pooled;
}

// Where a stack's totals go: the lanes' sites are summed, but not with those from before a fork.
struct stack_sites {
    uint32_t own, inherited; // indices of the snapshot's sites, plus one
};

static enum ledger_status gather_sites(struct site_reading *reading, const read_stack_list *stacks,
                                       struct stack_sites *by_stack) {
    ARRAY_EACH (site, reading->sites) {
        const struct read_stack *stack = FIND_BY_REF(*stacks, site->record.stack);
        if (!stack)
            return LEDGER_DAMAGED;
        bool is_inherited = ledger_is_inherited(&reading->snapshot->header, site->ref);
        struct stack_sites *known = &by_stack[stack - stacks->items];
        uint32_t *number = is_inherited ? &known->inherited : &known->own;
        if (!*number) {
            struct snapshot_site *added = ARRAY_EXTEND(*reading->result, 1);
            if (!added)
                return LEDGER_NO_MEMORY;
            *added = (struct snapshot_site){.frames = stack->frames, .is_inherited = is_inherited};
            mark_if_pooled(reading->snapshot, added);
            *number = (uint32_t)reading->result->count;
        }
        site->index = *number - 1;
        if (!add_totals(&reading->result->items[site->index], &site->record.totals,
                        reading->peak_number))
            return LEDGER_DAMAGED;
    }
    // So that no sum over a profile can overflow.
    uint64_t all_bytes = 0, all_objects = 0, all_peak_bytes = 0, all_peak_objects = 0;
    ARRAY_EACH (site, *reading->result)
        if (!add_checked(&all_bytes, site->alloc_bytes) ||
            !add_checked(&all_objects, site->alloc_objects) ||
            !add_checked(&all_peak_bytes, site->peak_bytes) ||
            !add_checked(&all_peak_objects, site->peak_objects))
            return LEDGER_DAMAGED;
    return LEDGER_OK;
}

// Returns the size of the label list, or 0 if one of its records has been reused.
static size_t join_text(const struct site_reading *reading, const struct read_labelled *first,
                        char text[LEDGER_LABELS_MAX]) {
    size_t size = 0;
    for (const struct read_labelled *piece = first;
         piece && piece->record.born == first->record.born && size < LEDGER_LABELS_MAX;
         piece = FIND_BY_REF(reading->labelled, piece->record.more_text)) {
        memcpy(text + size, piece->record.text, sizeof piece->record.text);
        size += sizeof piece->record.text;
    }
    return label_list_size(text, size);
}

// A labelled part and its site were read at different moments, so the part can be the larger.
static void take_part(uint64_t *whole, uint64_t *part) {
    if (*part > *whole)
        *part = *whole;
    *whole -= *part;
}

// Moves a labelled part out of its site, into one of its own.
static enum ledger_status split_labelled(struct site_reading *reading,
                                         struct read_labelled *labelled) {
    _Static_assert(LEDGER_LABELS_MAX % sizeof labelled->record.text == 0, "pieces fill the buffer");
    struct snapshot *snapshot = reading->snapshot;
    char text[LEDGER_LABELS_MAX];
    size_t size = join_text(reading, labelled, text);
    if (size == 0)
        return LEDGER_OK;
    const struct read_site *site = FIND_BY_REF(reading->sites, labelled->record.site);
    labelled->index = (uint32_t)reading->result->count;
    struct snapshot_site *part = ARRAY_EXTEND(*reading->result, 1);
    if (!part)
        return LEDGER_NO_MEMORY;
    if (!site || !add_totals(part, &labelled->record.part.totals, reading->peak_number))
        return LEDGER_DAMAGED;
    struct snapshot_site *whole = &reading->result->items[site->index];
    part->frames = whole->frames;
    part->is_inherited = whole->is_inherited;
    part->is_pooled = whole->is_pooled;
    take_part(&whole->alloc_objects, &part->alloc_objects);
    take_part(&whole->alloc_bytes, &part->alloc_bytes);
    take_part(&whole->peak_objects, &part->peak_objects);
    take_part(&whole->peak_bytes, &part->peak_bytes);
    whole->objects_variance -= part->objects_variance;
    whole->bytes_variance -= part->bytes_variance;
    return add_text(snapshot, text, size, &part->labels);
}

// Turns each sample's references into the index of its site, and sums what is live there.
static enum ledger_status place_samples(struct site_reading *reading) {
    size_t kept = 0;
    uint64_t all_bytes = 0, all_objects = 0;
    ARRAY_EACH (sample, *reading->samples) {
        if (site_index_of(reading, sample->site) == PROFILE_NONE ||
            !add_checked(&all_bytes, sample->weight_bytes) ||
            !add_checked(&all_objects, sample->weight_objects))
            return LEDGER_DAMAGED;
        sample->site =
            site_index_of_sample(reading, sample->site, sample->labelled_site, sample->born);
        if (sample->site == PROFILE_NONE)
            continue;
        reading->result->items[sample->site].live_objects += sample->weight_objects;
        reading->result->items[sample->site].live_bytes += sample->weight_bytes;
        reading->samples->items[kept++] = *sample;
    }
    reading->samples->count = kept;
    return LEDGER_OK;
}

enum ledger_status join_sites(struct site_reading *reading, const read_stack_list *stacks) {
    struct stack_sites *by_stack = calloc(stacks->count + 1, sizeof *by_stack);
    enum ledger_status status =
        by_stack ? gather_sites(reading, stacks, by_stack) : LEDGER_NO_MEMORY;
    free(by_stack);
    ARRAY_EACH (labelled, reading->labelled)
        if (status == LEDGER_OK && labelled->record.site)
            status = split_labelled(reading, labelled);
    return status ? status : place_samples(reading);
}

uint32_t site_index_of(const struct site_reading *reading, ledger_ref site) {
    const struct read_site *found = FIND_BY_REF(reading->sites, site);
    return found ? found->index : PROFILE_NONE;
}

uint32_t site_index_of_sample(const struct site_reading *reading, ledger_ref site,
                              ledger_ref labelled_site, uint64_t born) {
    if (!labelled_site)
        return site_index_of(reading, site);
    // A labelled site is reused only when nothing is live there: the sample has been freed.
    const struct read_labelled *labelled = FIND_BY_REF(reading->labelled, labelled_site);
    return labelled && labelled->record.born <= born ? labelled->index : PROFILE_NONE;
}

void site_reading_end(struct site_reading *reading) {
    free(reading->sites.items);
    free(reading->labelled.items);
}
