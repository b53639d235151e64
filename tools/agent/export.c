#include "tools/agent/export.h"

#include "dump/profile/pprof_write.h"
#include "dump/profile/time_profile.h"
#include "tools/analysis/merge/copier.h"
#include "tools/analysis/merge/merge_facts.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <stdlib.h>

struct export_form time_export_form(const struct profile *profile) {
    return (struct export_form){.last_type = profile->types.count - 1,
                                .default_type = profile->types.count - 1,
                                .time_ns = profile->time_ns,
                                .duration_ns = profile->duration_ns};
}

bool site_has_values(const struct site *row, const struct export_form *form) {
    for (enum heap_type type = form->first_type; type <= form->last_type; type++)
        if (row->totals.amounts[type])
            return true;
    return false;
}

// FACT_RUN stays behind: without birth times, two of these files cannot be paired.
static void copy_facts(const struct profile *source, struct profile *copy) {
    static const char *const keys[] = {FACT_PROGRAM, FACT_PID, FACT_HOST, FACT_WARNING, FACT_WAIT};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t position = 0;
        for (const char *value; (value = profile_next_fact(source, keys[i], &position));) {
            char *valid = utf8_text(value);
            profile_add_fact(copy, keys[i], "%s", valid);
            free(valid);
        }
    }
}

static void describe_time(const struct profile *source, struct profile *copy) {
    static const char *const keys[] = {"#" FACT_COARSEST_RATE, "#" FACT_CPU_USED,
                                       "#" FACT_CPU_UNEXPLAINED};
    copy->period_type = (struct profile_type){
        profile_intern(copy, profile_string(source, source->period_type.name)),
        profile_intern(copy, profile_string(source, source->period_type.unit))};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = profile_fact(source, keys[i] + 1);
        if (value)
            profile_add_fact(copy, keys[i], "%s", value);
    }
}

// Fills `columns` with the type of each of the copy's columns.
static void describe(const struct profile *source, const struct export_form *form,
                     struct profile *copy, enum heap_type columns[HEAP_TYPE_COUNT]) {
    for (enum heap_type type = form->first_type; type <= form->last_type; type++) {
        size_t column = column_in_slot(source, type);
        if (column == NO_TYPE)
            continue;
        struct kind kind = is_time_profile(source) ? kind_of(source, column) : KINDS[type];
        columns[copy->types.count] = type;
        profile_add_kind(copy, &kind);
        if (type == form->default_type)
            copy->default_type = profile_intern(copy, kind.name);
    }
    profile_set_heap_period(copy, source->period);
    if (is_time_profile(source))
        describe_time(source, copy);
    copy->lacks_variances = true;
    copy->time_ns = form->time_ns;
    copy->duration_ns = form->duration_ns;
    copy_facts(source, copy);
    copy_blind_spots(source, copy);
}

struct encoded encode_profile(const struct profile *profile) {
    struct encoded file = {0};
    allocated(pprof_encode(profile, &file.bytes, &file.size) == 0 ? file.bytes : NULL);
    return file;
}

void export_rows(const struct profile *source, const struct site *rows, size_t count,
                 const struct export_form *form, struct encoded *file) {
    struct profile *copy = profile_new();
    enum heap_type columns[HEAP_TYPE_COUNT] = {0};
    describe(source, form, copy, columns);
    struct copier copier = {.copy = copy, .rules = {KEEP_TEXT_LABELS, .for_stores = true}};
    copier_set_source(&copier, source);
    for (const struct site *row = rows; row < rows + count; row++) {
        if (!site_has_values(row, form))
            continue;
        uint32_t sample = copier_sample(&copier, &row->sample);
        for (size_t column = 0; column < copy->types.count; column++)
            profile_values(copy, sample)[column].amount += row->totals.amounts[columns[column]];
    }
    *file = encode_profile(copy);
    copier_end(&copier);
    profile_free(copy);
}
