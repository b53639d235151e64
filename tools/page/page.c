#include "tools/page/page.h"

#include "config.h"
#include "dump/base/units.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/page/catalogue.h"
#include "tools/page/document.h"
#include "tools/page/findings.h"
#include "tools/page/spans.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Browsers hold no string much longer than twice this.
#define MAX_DATA_BYTES (256 * MIB)

struct ordered_dump {
    const struct page_dump *dump;
    size_t series; // the same in dumps that can be paired: the place, by time, of the first
    size_t place;
};

// A sample type that every dump has.
struct shared_type {
    struct measure measure; // of the latest dump
    struct spans spans;
    json_t *rates; // by dump; null where there are no intervals
};

struct builder {
    struct naming naming;
    ARRAY(struct ordered_dump) dumps;
    ARRAY(struct shared_type) types;
    struct catalogue catalogue;
    struct leak_study *leaks;
    struct payload payload;
};

static int by_time(const void *left, const void *right) {
    const struct ordered_dump *a = left, *b = right;
    int64_t a_time = a->dump->profile->time_ns, b_time = b->dump->profile->time_ns;
    return a_time != b_time ? (a_time < b_time ? -1 : 1) : (a->place < b->place ? -1 : 1);
}

static int by_series(const void *left, const void *right) {
    const struct ordered_dump *a = left, *b = right;
    return a->series != b->series ? (a->series < b->series ? -1 : 1) : by_time(a, b);
}

// Oldest first, but with the dumps of one run together, since a span covers neighbours.
static bool order_dumps(struct builder *builder, const struct page_request *request) {
    size_t count = request->dump_count;
    struct ordered_dump *dumps = ARRAY_EXTEND(builder->dumps, count);
    if (!dumps)
        return false;
    for (size_t i = 0; i < count; i++)
        dumps[i] = (struct ordered_dump){.dump = &request->dumps[i], .place = i};
    qsort(dumps, count, sizeof *dumps, by_time);
    for (size_t i = 0; i < count; i++)
        while (dumps[i].series < i &&
               !can_pair(dumps[dumps[i].series].dump->profile, dumps[i].dump->profile))
            dumps[i].series++;
    qsort(dumps, count, sizeof *dumps, by_series);
    return true;
}

// Finds the column that measures the same as `like`, under our name for it or another tool's.
static bool find_measure(const struct profile *profile, const struct measure *like,
                         struct measure *measure) {
    const char *name = like->kind.same_as ? like->kind.same_as : like->name;
    struct failure ignored;
    return choose_measure(profile, name, measure, &ignored) &&
           strcmp(measure->unit, like->unit) == 0;
}

static const char *name_of(const struct ordered_dump *each) {
    return each->dump->name ? each->dump->name : "a dump";
}

static bool choose_types(struct builder *builder, struct failure *failure) {
    const struct ordered_dump *latest = &builder->dumps.items[builder->dumps.count - 1];
    const struct ordered_dump *lacking = latest;
    for (size_t index = 0; index < latest->dump->profile->types.count; index++) {
        struct measure measure = measure_of(latest->dump->profile, index), found;
        bool is_shared = profile_has_type(latest->dump->profile, index);
        ARRAY_EACH (each, builder->dumps)
            if (is_shared && !(is_shared = find_measure(each->dump->profile, &measure, &found)))
                lacking = each;
        if (!is_shared)
            continue;
        if (!ARRAY_EXTEND(builder->types, 1))
            return fail(failure, "%s", strerror(ENOMEM));
        builder->types.items[builder->types.count - 1] =
            (struct shared_type){.measure = measure, .rates = json_array()};
    }
    return builder->types.count || fail(failure, "%s: has no sample type in common with %s",
                                        name_of(lacking), name_of(latest));
}

static bool add_dump(struct builder *builder, const struct profile *profile, bool is_paired) {
    struct namer *namer = namer_new(profile, &builder->naming);
    uint32_t *sites = namer ? catalogue_add(&builder->catalogue, profile, namer) : NULL;
    if (!sites) {
        namer_free(namer);
        return false;
    }
    ARRAY_EACH (type, builder->types) {
        struct measure measure;
        find_measure(profile, &type->measure, &measure);
        spans_add_dump(&type->spans, &measure, sites, is_paired);
        payload_append(&builder->payload, type->rates,
                       measure.has_intervals ? json_real(measure.rate) : json_null());
    }
    // A dump that says nothing about leaks, such as a peak, is still worth showing.
    leak_study_add_named(builder->leaks, profile, namer);
    free(sites);
    namer_free(namer);
    return true;
}

static json_t *add_dumps(struct builder *builder) {
    json_t *described = json_array();
    ARRAY_EACH (each, builder->dumps) {
        json_t *description = describe_dump(each->dump, &builder->payload);
        bool is_paired = each > builder->dumps.items && each[-1].series == each->series;
        builder->payload.failed |=
            json_object_set_new(description, "series", json_integer(each->series)) != 0 ||
            !add_dump(builder, each->dump->profile, is_paired);
        payload_append(&builder->payload, described, description);
    }
    return described;
}

static json_t *pack_types(struct builder *builder) {
    json_t *types = json_array();
    ARRAY_EACH (type, builder->types) {
        const struct measure *measure = &type->measure;
        payload_append(&builder->payload, types,
                       json_pack("{so so sb so sb sO so}", "name", payload_text(measure->name),
                                 "title", payload_text(measure->kind.title), "is_heap",
                                 measure->kind.family == FAMILY_HEAP, "unit",
                                 payload_text(measure->unit), "is_cumulative",
                                 measure->is_cumulative, "rates", type->rates, "spans",
                                 spans_pack(&type->spans, &builder->payload)));
    }
    return types;
}

static json_t *describe_live(const struct page_live *live) {
    static const char *const SOURCES[] = {[PAGE_OF_FILES] = "files",
                                          [PAGE_OF_RUNNING_PROCESS] = "running",
                                          [PAGE_OF_ENDED_PROCESS] = "ended"};
    if (!live)
        return json_null();
    return json_pack("{si so ss}", "refresh_seconds", (int)live->refresh_seconds, "server",
                     json_sprintf("%" PRIx64, live->server), "source", SOURCES[live->source]);
}

static json_t *build_data(struct builder *builder, const char *default_type,
                          const struct page_live *live) {
    if (!(builder->leaks = leak_study_new()))
        return NULL;
    json_t *dumps = add_dumps(builder);
    json_t *catalogue = catalogue_pack(&builder->catalogue, &builder->payload);
    json_t *types = pack_types(builder);
    json_t *leaks = describe_leaks(leak_study_finish(builder->leaks), &builder->payload);
    return json_pack("{ss so so so so so so}", "version", HEAPTALLY_VERSION, "live",
                     describe_live(live), "default_type", payload_text(default_type), "dumps",
                     dumps, "catalogue", catalogue, "types", types, "leaks", leaks);
}

static bool render(struct builder *builder, const struct page_request *request, struct page *page,
                   struct failure *failure) {
    if (request->dump_count < 1 || request->dump_count > PAGE_MAX_DUMPS)
        return fail(failure, "a report holds 1 to %d dumps, not %zu", PAGE_MAX_DUMPS,
                    request->dump_count);
    if (!order_dumps(builder, request))
        return fail(failure, "%s", strerror(ENOMEM));
    struct measure shown = {0};
    struct failure cause;
    ARRAY_EACH (each, builder->dumps) // all must have the type asked for; the default is the last's
        if (!choose_measure(each->dump->profile, request->type, &shown, &cause))
            return fail(failure, "%s: %s", name_of(each), cause.text);
    if (!choose_types(builder, failure))
        return false;

    payload_begin(&builder->payload);
    json_t *document = build_data(builder, shown.name, request->live);
    char *data = payload_finish(&builder->payload, document);
    bool is_done = false;
    if (data && strlen(data) > MAX_DATA_BYTES)
        fail(failure, "the page would be too large for a browser; give fewer dumps, or filters");
    else if (!data || !(is_done = write_document(data, request->live != NULL, page)))
        fail(failure, "cannot make the page: %s", strerror(data ? errno : ENOMEM));
    free(data);
    return is_done;
}

bool page_render(const struct page_request *request, struct page *page, struct failure *failure) {
    struct builder builder = {.naming = {.raw = request->naming.raw,
                                         .own = request->naming.own,
                                         .wrappers = request->naming.wrappers}};
    *page = (struct page){0};
    bool is_done = render(&builder, request, page, failure);
    ARRAY_EACH (type, builder.types) {
        spans_end(&type->spans);
        json_decref(type->rates);
    }
    free(builder.types.items);
    free(builder.dumps.items);
    catalogue_end(&builder.catalogue);
    leak_study_free(builder.leaks);
    return is_done;
}
