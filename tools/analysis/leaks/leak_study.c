// Reduces each dump to a level for each stack, and keeps the births of each process's last dump.
#include "tools/analysis/leaks/leak_study.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/sampling.h"
#include "tools/base/memory.h"
#include "tools/base/stable_hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Where a profile keeps what the study needs. A missing column is NO_TYPE.
struct reading {
    const struct profile *profile;
    size_t bytes, objects, allocated_bytes, allocated_objects;
    profile_text size_key, born_key, merged_key, member_key;
    int64_t member; // of a service, whose samples alone are read; -1 for the whole profile
    const char *run;
    bool is_ending, was_attached;
    double rate_bytes, growth_bytes;
    bool has_births, grows_in_place;
    int64_t uptime_ns; // -1 if births cannot be placed in time
    int64_t forked_ns; // both are on the clock of births
};

struct leak_study *leak_study_new(void) {
    return calloc(1, sizeof(struct leak_study));
}

void leak_study_free(struct leak_study *study) {
    if (!study)
        return;
    ARRAY_EACH (process, study->processes)
        free(process->births.items);
    free(study->processes.items);
    free(study->dumps.items);
    free(study->sources.items);
    free(study->levels.items);
    free(study->report.rows.items);
    free(study->report.notes.items);
    string_table_end(&study->names);
    free(study);
}

int study_key_order(const void *left, const void *right) {
    const struct study_key *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

void level_add(struct level *sum, const struct level *part) {
    sum->bytes += part->bytes;
    sum->objects += part->objects;
    sum->noise += part->noise;
    sum->sampling_noise += part->sampling_noise;
    sum->bytes_times_size += part->bytes_times_size;
    sum->bytes_times_age += part->bytes_times_age;
    sum->largest_bytes = fmax(sum->largest_bytes, part->largest_bytes);
    sum->allocated_bytes += part->allocated_bytes;
    sum->allocated_objects += part->allocated_objects;
}

static double amount(const struct reading *reading, size_t sample, size_t column) {
    return column == NO_TYPE ? 0 : (double)profile_values(reading->profile, sample)[column].amount;
}

static int64_t number_label(const struct profile *profile, size_t sample, profile_text key,
                            int64_t absent) {
    const struct profile_label *label = profile_find_label(profile, sample, key);
    return label && !label->text ? label->number : absent;
}

static bool is_one_dump(const struct profile *profile) {
    return profile_fact(profile, FACT_RUN) && sole_fact(profile, FACT_UPTIME);
}

void leak_study_choose_type(struct leak_study *study, const char *type) {
    study->type = type;
}

// Every mapping is recorded, as one sample, and no totals are kept of them.
static void choose_mappings(struct reading *reading, const char *type) {
    reading->bytes = find_type(reading->profile, type);
    reading->objects = reading->allocated_bytes = reading->allocated_objects = NO_TYPE;
    reading->rate_bytes = 0;
    reading->grows_in_place = strcmp(type, TYPE_MAPPED_RESIDENT) == 0;
}

static struct reading reading_of(const struct profile *profile, const char *type) {
    double rate = fmax(profile->period, count_fact(profile, FACT_COARSEST_RATE, 0));
    struct reading reading = {
        .profile = profile,
        .bytes = find_type_or_synonym(profile, "inuse_space"),
        .objects = find_type_or_synonym(profile, "inuse_objects"),
        .allocated_bytes = find_type(profile, "alloc_space"),
        .allocated_objects = find_type(profile, "alloc_objects"),
        .size_key = profile_find_string(profile, LABEL_BYTES),
        .born_key = profile_find_string(profile, LABEL_BORN),
        .merged_key = profile_find_string(profile, LABEL_MERGED),
        .member_key = profile_find_string(profile, LABEL_MEMBER),
        .member = -1,
        .run = profile_fact(profile, FACT_RUN),
        .is_ending = is_ending(profile),
        .was_attached = profile_fact(profile, FACT_ATTACHED),
        .rate_bytes = rate > 1 ? rate : 0,
        .growth_bytes = growth_since_attach(profile),
        .uptime_ns = is_one_dump(profile) ? count_fact(profile, FACT_UPTIME, -1) : -1,
    };
    if (type)
        choose_mappings(&reading, type);
    // A service's births can be placed only if each live sample has its process.
    bool is_service = profile_fact(profile, FACT_PROCESSES);
    uint64_t members = member_count(profile);
    for (size_t i = 0; i < profile->samples.count && reading.uptime_ns >= 0; i++)
        if (amount(&reading, i, reading.bytes) > 0 &&
            (number_label(profile, i, reading.born_key, -1) < 0 ||
             (is_service && (uint64_t)number_label(profile, i, reading.member_key, -1) >= members)))
            reading.uptime_ns = -1;
    reading.has_births = reading.uptime_ns >= 0;
    int64_t forked_ns = count_fact(profile, FACT_FORKED, 0);
    if (forked_ns > 0 && reading.uptime_ns >= 0)
        reading.forked_ns = forked_ns < reading.uptime_ns ? forked_ns : reading.uptime_ns;
    return reading;
}

// Some tools fill the allocated columns with zeros, or with copies of the live ones.
static bool has_allocated_totals(const struct reading *reading) {
    if (reading->uptime_ns >= 0)
        return reading->allocated_bytes != NO_TYPE;
    for (size_t i = 0; i < reading->profile->samples.count; i++)
        if (amount(reading, i, reading->allocated_bytes) > amount(reading, i, reading->bytes))
            return true;
    return false;
}

static const char *objection_to(const struct reading *reading, const char *type) {
    if (profile_fact(reading->profile, FACT_PEAK))
        return "is a peak profile, which does not show the heap as time passes";
    const char *reason = profile_fact(reading->profile, FACT_REASON);
    if (reason && strcmp(reason, "window") == 0)
        return "holds only a window of time, in which any cache would look like a leak";
    if (reading->bytes == NO_TYPE)
        return type ? "lacks that sample type"
                    : "is not a profile of a live heap: it has no inuse_space";
    bool has_negative = false;
    for (size_t i = 0; i < reading->profile->samples.count; i++)
        has_negative |= amount(reading, i, reading->bytes) < 0;
    return has_negative ? "is a difference of two heaps; give the dumps themselves" : NULL;
}

// Frames count by their place in their module, which in a service's profiles is all that stays the
// same, or by name if they have no address. The hash is odd, so never STACK_DEAD.
uint64_t leak_stack_of(const struct profile *profile, size_t sample) {
    struct profile_span frames = profile->samples.items[sample].frames;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < frames.count; i++) {
        const struct profile_location *location =
            &profile->locations.items[profile->frames.items[frames.first + i]];
        bool is_mapped = location->address && location->mapping != PROFILE_NONE;
        hash = stable_hash(hash,
                           location->address -
                               (is_mapped ? profile->mappings.items[location->mapping].start : 0));
        if (location->address || !location->lines.count)
            continue;
        uint32_t function = profile->lines.items[location->lines.first].function;
        hash = stable_hash_text(hash,
                                profile_string(profile, profile->functions.items[function].name));
    }
    return hash | 1;
}

static double chance_of_pick(double size, double rate_bytes) {
    return rate_bytes > 0 ? -expm1(-size / rate_bytes) : 1;
}

// Returns the sample's level. `birth` is filled if the sample is live and has a birth time.
static struct level read_sample(const struct reading *reading, size_t sample, struct birth *birth) {
    const struct profile *profile = reading->profile;
    struct level level = {
        .bytes = amount(reading, sample, reading->bytes),
        .objects = amount(reading, sample, reading->objects),
        .allocated_bytes = amount(reading, sample, reading->allocated_bytes),
        .allocated_objects = amount(reading, sample, reading->allocated_objects),
    };
    if (level.bytes == 0)
        return level;
    int64_t mean_size = level.objects > 0 ? (int64_t)fmin(level.bytes / level.objects, 0x1p62) : 0;
    double size = fmax(number_label(profile, sample, reading->size_key, mean_size), 1);
    double pick = chance_of_pick(size, reading->rate_bytes);
    if (level.objects <= 0) { // with no count of objects, assume the least certain: it is all one
        size = level.bytes;
        pick = 1;
        level.objects = 1;
    }
    level.largest_bytes = size;
    level.bytes_times_size = level.bytes * size;
    if (!reading->has_births) {
        level.noise = level.bytes * size / pick;
        level.sampling_noise = level.noise * (1 - pick);
        return level;
    }
    double merged = fmax(number_label(profile, sample, reading->merged_key, 1), 1);
    double count = level.bytes / size * pick;
    level.noise = level.bytes * level.bytes / merged;
    level.sampling_noise = fmax(0, level.bytes * (level.bytes / merged - size));
    double born_ns = fmin(number_label(profile, sample, reading->born_key, 0), reading->uptime_ns);
    level.bytes_times_age = level.bytes * (reading->uptime_ns - fmax(born_ns, reading->forked_ns));
    *birth = (struct birth){
        .at_ns = born_ns - reading->forked_ns,
        .bytes = level.bytes,
        .noise = level.noise,
        .sampling_noise = level.sampling_noise,
        .count = count,
        .count_squares = count * count / merged,
    };
    return level;
}

// Sums neighbours with one key among the levels from `first` on.
static void fold_levels(struct leak_study *study, size_t first) {
    struct study_level *levels = study->levels.items;
    if (study->levels.count == first)
        return;
    qsort(levels + first, study->levels.count - first, sizeof *levels, study_key_order);
    size_t last = first;
    for (size_t i = first + 1; i < study->levels.count; i++) {
        if (study_key_order(&levels[last], &levels[i]) == 0)
            level_add(&levels[last].level, &levels[i].level);
        else
            levels[++last] = levels[i];
    }
    study->levels.count = last + 1;
}

// `process` is NULL unless this is its last dump so far.
static void add_samples(struct leak_study *study, const struct leak_dump *dump,
                        const struct reading *reading, struct study_process *process) {
    uint32_t number = study->dumps.count - 1;
    size_t first = study->levels.count;
    for (size_t sample = 0; sample < dump->profile->samples.count; sample++) {
        if (reading->member >= 0 &&
            number_label(dump->profile, sample, reading->member_key, -1) != reading->member)
            continue;
        struct birth birth = {0};
        struct level level = read_sample(reading, sample, &birth);
        level_add(&study->dumps.items[number].heap.level, &level);
        if (process)
            process->latest_birth_ns = fmax(process->latest_birth_ns, birth.at_ns);
        const char *row = level.bytes != 0 || level.allocated_bytes > 0
                              ? dump->row_name(dump->context, sample)
                              : NULL;
        if (!row)
            continue;
        struct study_key key = {string_table_add(&study->names, row),
                                study->dumps.items[number].process,
                                leak_stack_of(dump->profile, sample)};
        *APPEND(study->levels) = (struct study_level){key, number, level};
        if (process && birth.bytes > 0) {
            *APPEND(process->births) = (struct study_birth){key, birth};
        }
    }
    fold_levels(study, first);
    for (size_t i = first; i < study->levels.count; i++)
        if (study->levels.items[i].level.bytes == 0)
            study->levels.items[i].key.stack = STACK_DEAD;
    fold_levels(study, first);
}

static struct study_process *process_of(struct leak_study *study, const struct reading *reading) {
    const char *name = reading->uptime_ns >= 0 ? reading->run : "";
    profile_text run = string_table_add(&study->names, name);
    ARRAY_EACH (process, study->processes)
        if (process->run == run)
            return process;
    struct study_process *process = APPEND(study->processes);
    *process = (struct study_process){
        .run = run, .first_dump = study->dumps.count, .last_dump = study->dumps.count};
    return process;
}

bool leak_study_is_latest(const struct leak_study *study, size_t source) {
    for (size_t i = source < study->sources.count ? study->sources.items[source] : SIZE_MAX;
         i < study->dumps.count && study->dumps.items[i].source == source; i++)
        if (study->processes.items[study->dumps.items[i].process].last_dump == i)
            return true;
    return false;
}

size_t leak_study_first_of(const struct leak_study *study, size_t source) {
    uint32_t process = study->dumps.items[study->sources.items[source]].process;
    return study->dumps.items[study->processes.items[process].first_dump].source;
}

void leak_study_drop_ended(struct leak_study *study) {
    size_t kept = 0;
    ARRAY_EACH (level, study->levels) {
        uint32_t last_dump = study->processes.items[level->key.process].last_dump;
        if (study->dumps.items[last_dump].source == study->sources.count - 1)
            study->levels.items[kept++] = *level;
    }
    study->levels.count = kept;
}

static void add_reading(struct leak_study *study, const struct leak_dump *dump,
                        const struct reading *reading) {
    struct study_process *process = process_of(study, reading);
    struct study_dump *added = APPEND(study->dumps);
    int64_t time_ns = dump->profile->time_ns > 0 ? dump->profile->time_ns : 0;
    added->heap.growth_bytes =
        profile_fact(dump->profile, FACT_FILTERED) ? NAN : reading->growth_bytes;
    added->source = study->sources.count - 1;
    added->process = process - study->processes.items;
    added->time_ns = reading->uptime_ns >= 0 ? reading->uptime_ns - reading->forked_ns : time_ns;

    if (added->time_ns < study->dumps.items[process->first_dump].time_ns)
        process->first_dump = study->dumps.count - 1;
    bool is_last = added->time_ns >= study->dumps.items[process->last_dump].time_ns;
    if (is_last) {
        process->last_dump = study->dumps.count - 1;
        process->has_births = reading->has_births;
        process->grows_in_place = reading->grows_in_place;
        process->was_attached = reading->was_attached;
        process->has_allocated = has_allocated_totals(reading);
        process->misses_allocations = !study->type && misses_allocations(dump->profile);
        process->is_ending = reading->is_ending;
        process->rate_bytes = reading->rate_bytes;
        process->latest_birth_ns = 0;
        process->births.count = 0;
    }
    add_samples(study, dump, reading, is_last ? process : NULL);
}

// Each process of a service has a life of its own: what a young worker holds is young for that
// reason alone. Returns how many there were.
static size_t add_members(struct leak_study *study, const struct leak_dump *dump,
                          struct reading reading) {
    struct member member;
    char run[20];
    reading.member = 0;
    for (size_t position = 0; member_next(dump->profile, &position, &member); reading.member++) {
        snprintf(run, sizeof run, "%016" PRIx64, member.run);
        reading.run = run;
        reading.forked_ns = member.began_ns;
        reading.uptime_ns = member.uptime_ns;
        reading.is_ending = member.is_ending;
        reading.was_attached = member.was_attached;
        reading.growth_bytes = member.growth_bytes;
        reading.rate_bytes = !study->type && member.rate_bytes > 1 ? (double)member.rate_bytes : 0;
        study->has_service = true;
        add_reading(study, dump, &reading);
    }
    return reading.member;
}

const char *leak_study_add(struct leak_study *study, const struct leak_dump *dump) {
    struct reading reading = reading_of(dump->profile, study->type);
    const char *objection = objection_to(&reading, study->type);
    if (objection)
        return objection;
    *APPEND(study->sources) = study->dumps.count;
    if (reading.uptime_ns < 0 || !add_members(study, dump, reading))
        add_reading(study, dump, &reading);
    return NULL;
}

static const char *row_name(void *namer, size_t sample) {
    return namer_row(namer, sample);
}

const char *leak_study_add_named(struct leak_study *study, const struct profile *profile,
                                 struct namer *namer) {
    return leak_study_add(study, &(struct leak_dump){profile, row_name, namer});
}
