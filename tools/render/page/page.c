#include "tools/render/page/page.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "config.h"
#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/render/json.h"
#include "tools/render/page/catalogue.h"
#include "tools/render/page/document.h"
#include "tools/render/page/findings.h"
#include "tools/render/page/judgement.h"
#include "tools/render/page/spans.h"

// Browsers hold no string much longer than twice this.
#define MAX_DATA_BYTES (256 * MIB)

// One sample type through some profiles.
struct track {
    struct spans spans;
    json_t *rates; // by profile; null where there are no intervals
};

// A sample type that every dump so far has.
struct shared_type {
    char *name, *unit;   // our name for it, where the first dump has another tool's
    size_t column;       // in the latest dump
    json_t *description; // as the latest dump has it
    struct track dumps, pair;
};

struct page_builder {
    const struct page_request *request;
    struct naming naming;
    ARRAY(struct shared_type) types;
    struct catalogue catalogue;
    struct judgement *judgement; // of the latest run, until the page is finished
    json_t *dumps, *judgements, *default_type, *pair_warnings;
    struct dump_context context;
    uint64_t pairing; // of the latest dump
    size_t default_dump;
    char *first_name;
    bool is_any_sampled;
};

struct page_builder *page_builder_new(const struct page_request *request) {
    struct page_builder *builder = malloc(sizeof *builder);
    const struct naming *naming = &request->naming;
    *builder = (struct page_builder){request,
                                     {.raw = naming->raw,
                                      .own = naming->own,
                                      .folds = naming->folds,
                                      .skips_found_inlines = true},
                                     .dumps = json_array(),
                                     .judgements = json_array()};
    builder->judgement = judgement_new(request, &builder->naming);
    return builder;
}

static void type_end(struct shared_type *type) {
    free(type->name);
    free(type->unit);
    json_decref(type->description);
    spans_end(&type->dumps.spans);
    spans_end(&type->pair.spans);
    json_decref(type->dumps.rates);
    json_decref(type->pair.rates);
}

void page_builder_free(struct page_builder *builder) {
    ARRAY_EACH (type, builder->types)
        type_end(type);
    if (builder->judgement)
        json_decref(judgement_finish(builder->judgement));
    catalogue_end(&builder->catalogue);
    json_decref(builder->dumps);
    json_decref(builder->judgements);
    json_decref(builder->default_type);
    json_decref(builder->pair_warnings);
    free(builder->types.items);
    free(builder->first_name);
    free(builder);
}

// The page chooses its words and colours by this.
static const char *family_name(const struct kind *kind) {
    if (kind_is_time(kind))
        return "time";
    if (kind->family == FAMILY_MAPPINGS)
        return "mappings";
    if (kind->family == FAMILY_LIFETIMES)
        return "lifetimes";
    return kind->family == FAMILY_HEAP ? "heap" : "unknown";
}

static json_t *describe_live(const struct page_live *live) {
    static const char *const SOURCES[] = {[PAGE_OF_FILES] = "files",
                                          [PAGE_OF_RUNNING_PROCESS] = "running",
                                          [PAGE_OF_ENDED_PROCESS] = "ended"};
    if (!live)
        return json_null();
    return json_pack("{si so ss sI sb}", "refresh_seconds", (int)live->refresh_seconds, "server",
                     json_sprintf("%" PRIx64, live->server), "source", SOURCES[live->source], "pid",
                     (json_int_t)live->pid, "allows_scan", live->allows_scan);
}

static bool find_measure(const struct profile *profile, const struct shared_type *type,
                         struct measure *measure) {
    struct failure ignored;
    return choose_measure(profile, type->name, measure, &ignored) &&
           strcmp(measure->unit, type->unit) == 0;
}

static void take_types(struct page_builder *builder, const struct profile *profile) {
    for (size_t column = 0; column < profile->types.count; column++) {
        struct measure measure = measure_of(profile, column);
        if (profile_has_type(profile, column))
            *APPEND(builder->types) = (struct shared_type){
                strdup(measure.kind.same_as ?: measure.name), strdup(measure.unit),
                .dumps.rates = json_array(), .pair.rates = json_array()};
    }
}

static void keep_shared_types(struct page_builder *builder, const struct profile *profile) {
    size_t kept = 0;
    ARRAY_EACH (type, builder->types) {
        struct measure measure;
        if (!find_measure(profile, type, &measure)) {
            type_end(type);
            continue;
        }
        type->column = measure.type;
        json_decref(type->description);
        type->description =
            json_pack("{so so ss so sb sb}", "name", payload_text(measure.name), "title",
                      payload_text(measure.kind.title), "family", family_name(&measure.kind),
                      "unit", payload_text(measure.unit), "is_cumulative", measure.is_cumulative,
                      "is_peak", measure.kind.is_peak);
        builder->types.items[kept++] = *type;
    }
    builder->types.count = kept;
}

static void add_amounts(struct page_builder *builder, const struct profile *profile,
                        struct namer *namer, enum succession succession, bool is_of_pair) {
    uint32_t *sites = catalogue_add(&builder->catalogue, profile, namer, &builder->naming);
    ARRAY_EACH (type, builder->types) {
        struct track *track = is_of_pair ? &type->pair : &type->dumps;
        struct measure measure;
        if (!find_measure(profile, type, &measure))
            continue;
        spans_add_dump(&track->spans, &measure, sites, succession);
        json_array_append_new(track->rates,
                              measure.has_intervals ? json_real(measure.rate) : json_null());
    }
    free(sites);
}

bool page_add(struct page_builder *builder, const struct page_dump *dump, struct failure *failure) {
    const struct profile *profile = dump->profile;
    const char *name = dump->name ?: "a dump";
    size_t number = json_array_size(builder->dumps);
    struct measure shown;
    struct failure cause;
    if (!choose_measure(profile, builder->request->type, &shown, &cause))
        return fail(failure, "%s: %s", name, cause.text);
    json_decref(builder->default_type);
    builder->default_type = payload_text(shown.name);
    if (number == 0) {
        builder->first_name = strdup(name);
        take_types(builder, profile);
    }
    keep_shared_types(builder, profile);
    if (!builder->types.count)
        return fail(failure, "%s: has no sample type in common with %s", builder->first_name, name);

    bool is_paired = builder->pairing && builder->pairing == pairing_key(profile);
    builder->pairing = pairing_key(profile);
    if (!is_paired)
        builder->context = (struct dump_context){.series = number, .first = residence_of(profile)};
    if (judgement_is_over(builder->judgement, profile)) {
        json_array_append_new(builder->judgements, judgement_finish(builder->judgement));
        builder->judgement = judgement_new(builder->request, &builder->naming);
    }
    builder->context.judgement = json_array_size(builder->judgements);
    builder->is_any_sampled |= count_fact(profile, FACT_SAMPLES_TAKEN, 1) > 0;
    struct namer *namer = namer_new(profile, &builder->naming);
    enum succession succession = is_paired ? FOLLOWS_IN_RUN : FOLLOWS_NOTHING;
    add_amounts(builder, profile, namer, dump->is_round ? FOLLOWS_IN_SERVICE : succession, false);
    if (!dump->is_left_out)
        builder->default_dump = number;
    json_array_append_new(builder->dumps, describe_dump(dump, &builder->context, namer));
    judgement_add(builder->judgement, dump, namer);
    namer_free(namer);
    return true;
}

void page_set_pair(struct page_builder *builder, struct profile *const profiles[2]) {
    struct caveats caveats = {0};
    for (int i = 0; i < 2; i++) {
        struct namer *namer = namer_new(profiles[i], &builder->naming);
        add_amounts(builder, profiles[i], namer,
                    i && can_pair(profiles[0], profiles[1]) ? FOLLOWS_IN_RUN : FOLLOWS_NOTHING,
                    true);
        caveats_add_warnings_of(&caveats, profiles[i]);
        namer_free(namer);
    }
    builder->pair_warnings =
        payload_texts((const char *const *)caveats.warnings.items, caveats.warnings.count);
    caveats_end(&caveats);
}

static int by_column(const void *left, const void *right) {
    const struct shared_type *a = left, *b = right;
    return (a->column > b->column) - (a->column < b->column);
}

static json_t *pack_track(const json_t *description, struct track *track, struct payload *payload) {
    json_t *packed = json_deep_copy(description);
    json_object_set(packed, "rates", track->rates);
    json_object_set_new(packed, "spans", spans_pack(&track->spans, payload));
    return packed;
}

static json_t *pack_types(struct page_builder *builder, struct payload *payload) {
    json_t *types = json_array();
    SORT(builder->types, by_column);
    ARRAY_EACH (type, builder->types) {
        json_t *packed = pack_track(type->description, &type->dumps, payload);
        if (type->pair.spans.dump_count == 2)
            json_object_set_new(packed, "pair",
                                pack_track(type->description, &type->pair, payload));
        json_array_append_new(types, packed);
    }
    return types;
}

static void settle_warnings(const struct page_builder *builder, const struct caveats *caveats) {
    for (size_t number = 0; number < json_array_size(builder->dumps); number++) {
        json_t *dump = json_array_get(builder->dumps, number);
        if (builder->is_any_sampled)
            json_object_set_new(dump, "nothing_sampled", json_string(""));
        ARRAY_EACH (text, caveats->warnings)
            json_array_append_new(json_object_get(dump, "warnings"), payload_text(*text));
    }
}

bool page_finish(struct page_builder *builder, const struct caveats *caveats, struct page *page,
                 struct failure *failure) {
    const struct page_request *request = builder->request;
    struct payload payload;
    payload_begin(&payload);
    settle_warnings(builder, caveats);
    json_array_append_new(builder->judgements, judgement_finish(builder->judgement));
    builder->judgement = NULL;
    json_t *catalogue = catalogue_pack(&builder->catalogue, &payload);
    json_t *types = pack_types(builder, &payload);
    // clang-format off
    json_t *document = json_pack("{ss so sO sI so sO so so sO sO?}",
        "version", HEAPTALLY_VERSION,
        "live", describe_live(request->live),
        "default_type", builder->default_type,
        "default_dump", (json_int_t)builder->default_dump,
        "ending_note", payload_text(request->ending_note ?: ""),
        "dumps", builder->dumps,
        "catalogue", catalogue,
        "types", types,
        "judgements", builder->judgements,
        "pair_warnings", builder->pair_warnings);
    // clang-format on
    char *data = payload_finish(&payload, document);
    *page = (struct page){0};
    bool is_done =
        strlen(data) > MAX_DATA_BYTES
            ? fail(failure,
                   "the page would be too large for a browser; give fewer dumps, or filters")
            : write_document(data, request->live != NULL, page) ||
                  fail(failure, "cannot make the page: %s", strerror(errno));
    free(data);
    return is_done;
}
