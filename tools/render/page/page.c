#include "tools/render/page/page.h"

#include "config.h"
#include "dump/base/units.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/render/page/catalogue.h"
#include "tools/render/page/document.h"
#include "tools/render/page/findings.h"
#include "tools/render/page/order.h"
#include "tools/render/page/spans.h"
#include "tools/render/page/verdicts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Browsers hold no string much longer than twice this.
#define MAX_DATA_BYTES (256 * MIB)

// A sample type that every dump has.
struct shared_type {
    struct measure measure; // of the latest dump
    struct spans spans;
    json_t *rates; // by dump; null where there are no intervals
};

struct builder {
    struct naming naming;
    struct dump_order order;
    ARRAY(struct shared_type) types;
    struct catalogue catalogue;
    struct verdicts verdicts;
    struct payload payload;
};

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
    const struct ordered_dump *latest = &builder->order.dumps.items[builder->order.dumps.count - 1];
    const struct ordered_dump *lacking = latest;
    for (size_t index = 0; index < latest->dump->profile->types.count; index++) {
        struct measure measure = measure_of(latest->dump->profile, index), found;
        bool is_shared = profile_has_type(latest->dump->profile, index);
        ARRAY_EACH (each, builder->order.dumps)
            if (is_shared && !(is_shared = find_measure(each->dump->profile, &measure, &found)))
                lacking = each;
        if (!is_shared)
            continue;
        if (!APPEND(builder->types))
            return fail(failure, "%s", strerror(ENOMEM));
        builder->types.items[builder->types.count - 1] =
            (struct shared_type){.measure = measure, .rates = json_array()};
    }
    return builder->types.count || fail(failure, "%s: has no sample type in common with %s",
                                        name_of(lacking), name_of(latest));
}

// Takes a dump's stacks and amounts in, and returns its description. NULL when memory runs out.
static json_t *add_dump(struct builder *builder, const struct ordered_dump *each,
                        struct dump_context context) {
    const struct profile *profile = each->dump->profile;
    struct namer *namer = namer_new(profile, &builder->naming);
    uint32_t *sites = namer ? catalogue_add(&builder->catalogue, profile, namer) : NULL;
    if (!sites) {
        namer_free(namer);
        return NULL;
    }
    bool is_paired = each > builder->order.dumps.items && each[-1].series == each->series;
    ARRAY_EACH (type, builder->types) {
        struct measure measure;
        find_measure(profile, &type->measure, &measure);
        spans_add_dump(&type->spans, &measure, sites, is_paired);
        payload_append(&builder->payload, type->rates,
                       measure.has_intervals ? json_real(measure.rate) : json_null());
    }
    if (!each->is_left_out)
        verdicts_add_dump(&builder->verdicts, profile, namer);
    json_t *description = describe_dump(each->dump, &context, namer, &builder->payload);
    free(sites);
    namer_free(namer);
    return description;
}

static json_t *add_dumps(struct builder *builder) {
    json_t *described = json_array();
    struct dump_context context = {.series = SIZE_MAX};
    ARRAY_EACH (each, builder->order.dumps)
        context.is_any_sampled |= count_fact(each->dump->profile, FACT_SAMPLES_TAKEN, 1) > 0;
    ARRAY_EACH (each, builder->order.dumps) {
        if (context.series != each->series)
            context.first = residence_of(each->dump->profile);
        context.series = each->series;
        payload_append(&builder->payload, described, add_dump(builder, each, context));
    }
    return described;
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

// What is resident matters more than what is reserved, but ledger files and cores cannot tell it.
static const char *mapped_type_to_judge(const struct builder *builder) {
    const char *found = NULL;
    ARRAY_EACH (type, builder->types)
        if (strcmp(type->measure.name, TYPE_MAPPED_RESIDENT) == 0 ||
            (!found && strcmp(type->measure.name, TYPE_MAPPED_SPACE) == 0))
            found = type->measure.name;
    return found;
}

static json_t *pack_types(struct builder *builder) {
    json_t *types = json_array();
    ARRAY_EACH (type, builder->types) {
        const struct measure *measure = &type->measure;
        payload_append(&builder->payload, types,
                       json_pack("{so so ss so sb sO so}", "name", payload_text(measure->name),
                                 "title", payload_text(measure->kind.title), "family",
                                 family_name(&measure->kind), "unit", payload_text(measure->unit),
                                 "is_cumulative", measure->is_cumulative, "rates", type->rates,
                                 "spans", spans_pack(&type->spans, &builder->payload)));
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
    if (!verdicts_begin(&builder->verdicts, mapped_type_to_judge(builder)))
        return NULL;
    json_t *dumps = add_dumps(builder);
    json_t *catalogue = catalogue_pack(&builder->catalogue, &builder->payload);
    json_t *types = pack_types(builder);
    json_t *leaks = verdicts_pack(&builder->verdicts, &builder->payload);
    const struct dump_order *order = &builder->order;
    json_t *lifetimes = describe_lifetimes(order->dumps.items[order->default_dump].dump->profile,
                                           &builder->naming, &builder->payload);
    // clang-format off
    return json_pack("{ss so so sI so so so so so so}",
                     "version", HEAPTALLY_VERSION,
                     "live", describe_live(live),
                     "default_type", payload_text(default_type),
                     "default_dump", (json_int_t)order->default_dump,
                     "ending_note", payload_text(order->ending_note ? order->ending_note : ""),
                     "dumps", dumps,
                     "catalogue", catalogue,
                     "types", types,
                     "leaks", leaks,
                     "lifetimes", lifetimes);
    // clang-format on
}

static bool render(struct builder *builder, const struct page_request *request, struct page *page,
                   struct failure *failure) {
    if (request->dump_count < 1 || request->dump_count > PAGE_MAX_DUMPS)
        return fail(failure, "a report holds 1 to %d dumps, not %zu", PAGE_MAX_DUMPS,
                    request->dump_count);
    if (!order_dumps(request, &builder->order))
        return fail(failure, "%s", strerror(ENOMEM));
    struct measure shown = {0};
    struct failure cause;
    ARRAY_EACH (each,
                builder->order.dumps) // all must have the type asked for; the default is the last's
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
    dump_order_end(&builder.order);
    catalogue_end(&builder.catalogue);
    verdicts_end(&builder.verdicts);
    return is_done;
}
