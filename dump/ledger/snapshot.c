// Records are read in the opposite order to the one that they are written in: samples and
// lifetimes, sites, stacks, frames, modules. Whatever a record refers to was published before it,
// and so is found.
#include "dump/ledger/snapshot.h"

#include "cpython/recycled.h"
#include "dump/base/label_list.h"
#include "dump/ledger/pins.h"
#include "dump/ledger/read_sites.h"
#include "dump/ledger/sample_merge.h"

#include <math.h>

struct reading {
    struct snapshot *snapshot;
    const struct ledger_source *source;
    struct sample_merge merge;
    struct site_reading heap, mappings;
    read_stack_list stacks;
    struct recycled_test recycled; // its layout is NULL if there is nothing to test
};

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

static bool is_in_use(const struct ledger_sample *record) {
    return record->born && record->born != LEDGER_BORN_REWRITING;
}

static bool is_sound(const struct ledger_sample *record) {
    return record->born <= LEDGER_VALUE_MAX && record->weight_bytes <= LEDGER_VALUE_MAX &&
           record->size <= record->weight_bytes && record->weight_objects;
}

static struct snapshot_sample copy_sample(struct snapshot *snapshot,
                                          const struct ledger_sample *record) {
    if (record->born > snapshot->uptime_ns)
        snapshot->uptime_ns = record->born;
    return (struct snapshot_sample){
        .born = record->born,
        .size = record->size,
        .weight_bytes = record->weight_bytes,
        .weight_objects = record->weight_objects,
        .count = 1,
        .address = record->address,
        .site = record->site,
        .labelled_site = record->labelled_site,
    };
}

static enum ledger_status take_sample(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_sample *record = scanned->fields;
    const struct ledger_header *since = reading->source->since;
    if (!is_in_use(record) || !ledger_wants_site(reading->source, record->site))
        return LEDGER_OK;
    if (!is_sound(record))
        return LEDGER_DAMAGED;
    if (since && record->born <= since->lanes[record->born % LEDGER_LANES].latest_born)
        return LEDGER_OK;
    struct snapshot_sample sample = copy_sample(reading->snapshot, record);
    sample.is_recycled = reading->recycled.layout &&
                         python_is_recycled(&reading->recycled, sample.address, sample.size);
    if (!reading->source->keeps_samples_apart)
        sample.address = 0; // in the program, a copy would hide a lost object from a scan
    return sample_merge_add(&reading->merge, reading->snapshot, &sample);
}

static enum ledger_status take_mapping(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_sample *record = scanned->fields;
    const struct ledger_header *since = reading->source->since;
    if (!is_in_use(record))
        return LEDGER_OK;
    if (!is_sound(record) || record->address > LEDGER_VALUE_MAX)
        return LEDGER_DAMAGED;
    if (since && record->born <= since->mappings.latest_born)
        return LEDGER_OK;
    struct snapshot_sample *mapping = ARRAY_EXTEND(reading->snapshot->mappings, 1);
    if (!mapping)
        return LEDGER_NO_MEMORY;
    *mapping = copy_sample(reading->snapshot, record);
    return LEDGER_OK;
}

static int compare_addresses(const void *left, const void *right) {
    const struct snapshot_sample *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

// A busy process is not read at one moment, so a range can be seen in an old record and a new one.
// Each page is given to the first that has it.
static void sort_mappings(snapshot_sample_list *mappings) {
    if (!mappings->count)
        return;
    qsort(mappings->items, mappings->count, sizeof *mappings->items, compare_addresses);
    size_t kept = 0;
    uint64_t covered = 0;
    ARRAY_EACH (mapping, *mappings) {
        uint64_t end = mapping->address + mapping->size;
        if (end <= covered || !mapping->size)
            continue;
        mapping->address = mapping->address > covered ? mapping->address : covered;
        mapping->size = mapping->weight_bytes = end - mapping->address;
        covered = end;
        mappings->items[kept++] = *mapping;
    }
    mappings->count = kept;
}

static bool is_amount(double value) {
    return isfinite(value) && value >= 0;
}

static enum ledger_status take_lifetimes(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const struct ledger_lifetimes *record = scanned->fields;
    if (record->temporary_objects > record->freed_objects || record->largest > LEDGER_VALUE_MAX ||
        record->smallest > record->largest || !is_amount(record->freed_variance) ||
        !is_amount(record->temporary_variance) || !is_amount(record->total_ns))
        return LEDGER_DAMAGED;
    if (!ledger_wants_site(reading->source, record->site))
        return LEDGER_OK;
    struct snapshot_lifetimes *cell = ARRAY_EXTEND(reading->snapshot->lifetimes, 1);
    if (!cell)
        return LEDGER_NO_MEMORY;
    *cell = (struct snapshot_lifetimes){.ref = scanned->ref, .counts = *record};
    return LEDGER_OK;
}

static enum ledger_status place_lifetimes(struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    uint64_t all_objects = 0;
    for (uint32_t i = 0; i < snapshot->lifetimes.count; i++) {
        struct snapshot_lifetimes *cell = &snapshot->lifetimes.items[i];
        uint32_t site = site_index_of(&reading->heap, cell->counts.site);
        if (site == PROFILE_NONE || !add_checked(&all_objects, cell->counts.freed_objects))
            return LEDGER_DAMAGED;
        cell->next = snapshot->sites.items[site].lifetimes;
        snapshot->sites.items[site].lifetimes = i + 1;
    }
    return LEDGER_OK;
}

static void add_stacks_of(const struct site_reading *reading, struct ref_set *set) {
    ARRAY_EACH (site, reading->sites)
        if (site->record.stack < set->end)
            set->bits[site->record.stack / 64] |= UINT64_C(1) << site->record.stack % 64;
}

// Of a part, it reads only those that the sites refer to.
static enum ledger_status read_needed_stacks(struct ledger_scan *scan, struct reading *reading) {
    if (!reading->source->part)
        return read_stacks(scan, NULL, reading->snapshot, &reading->stacks);
    enum ledger_status status = ledger_scan_list_blocks(scan);
    struct ref_set needed = {.end = ledger_scan_block_ref(scan->kinds.count)};
    if (status || !(needed.bits = calloc(needed.end / 64, sizeof *needed.bits)))
        return status ? status : LEDGER_NO_MEMORY;
    add_stacks_of(&reading->heap, &needed);
    add_stacks_of(&reading->mappings, &needed);
    status = read_stacks(scan, &needed, reading->snapshot, &reading->stacks);
    free(needed.bits);
    return status;
}

static enum ledger_status read_records(struct ledger_scan *scan, struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    if (!ARRAY_EXTEND(snapshot->text, 1)) // offset 0 is the empty label list
        return LEDGER_NO_MEMORY;
    enum ledger_status status;
    if (ledger_wants_site(reading->source, 0) &&
        ((status = ledger_scan(scan, LEDGER_MAPPINGS, take_mapping, reading)) ||
         (status = read_sites(scan, &reading->mappings))))
        return status;
    // The header is about to be read again, and these must stay the ones that go with the sites.
    struct ledger_mapping_totals mapping_totals = snapshot->header.mappings;
    if ((status = ledger_scan(scan, LEDGER_SAMPLES, take_sample, reading)) ||
        (status = ledger_scan(scan, LEDGER_LIFETIMES, take_lifetimes, reading)) ||
        (status = read_sites(scan, &reading->heap)) || (status = read_needed_stacks(scan, reading)))
        return status;
    snapshot->header.mappings = mapping_totals;
    sort_mappings(&snapshot->mappings);
    if ((status = join_sites(&reading->mappings, &reading->stacks)) ||
        (status = join_sites(&reading->heap, &reading->stacks)))
        return status;
    struct pins *pins = reading->source->pins;
    if (pins && pins->classes.count && (status = place_pins(pins, &reading->heap)))
        return status;
    return place_lifetimes(reading);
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
    struct reading reading = {
        .snapshot = snapshot,
        .source = source,
        .merge = sample_merge_for(latest_birth(&snapshot->header)),
        .heap = {snapshot, LEDGER_SITES, LEDGER_LABELLED_SITES,
                 offsetof(struct ledger_header, peak_number), &snapshot->sites,
                 .samples = &snapshot->samples},
        .mappings = {snapshot, LEDGER_MAPPING_SITES, LEDGER_LABELLED_MAPPING_SITES,
                     offsetof(struct ledger_header, mappings.peak_number), &snapshot->mapping_sites,
                     .samples = &snapshot->mappings},
    };
    if (source->memory.read)
        reading.recycled = (struct recycled_test){object_layout_of(&snapshot->header.python),
                                                  .memory = &source->memory};
    reading.merge.is_off = source->keeps_samples_apart;
    struct ledger_scan scan = {.source = source};
    status = read_records(&scan, &reading);
    note_moment(source, snapshot);
    ledger_scan_end(&scan);
    sample_merge_end(&reading.merge);
    site_reading_end(&reading.heap);
    site_reading_end(&reading.mappings);
    free(reading.stacks.items);
    return status;
}

void snapshot_end(struct snapshot *snapshot) {
    free(snapshot->modules.items);
    free(snapshot->frames.items);
    free(snapshot->text_frames.items);
    free(snapshot->stack_frames.items);
    free(snapshot->sites.items);
    free(snapshot->samples.items);
    free(snapshot->lifetimes.items);
    free(snapshot->mapping_sites.items);
    free(snapshot->mappings.items);
    free(snapshot->residency.bytes);
    free(snapshot->unexplained.items);
    free(snapshot->text.items);
}

uint64_t snapshot_live_samples(const struct snapshot *snapshot) {
    uint64_t count = snapshot->samples_in_other_parts;
    ARRAY_EACH (sample, snapshot->samples)
        count += sample->count;
    return count;
}
