// /metrics, in Prometheus's text format.
#include "tools/agent/serve/routes.h"
#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define TOP_SITES 20

// One name's sums. Rows are named as `heaptally top` names them.
struct named_sums {
    const char *name;
    int64_t amounts[HEAP_TYPE_COUNT];
};

static const char *metric_type(enum heap_type type) {
    return KINDS[type].accumulates ? "counter" : "gauge";
}

static void print_family(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP heaptally_%s %s\n# TYPE heaptally_%s %s\n", name, help, name, type);
}

static void print_metric(FILE *out, const char *name, const char *type, const char *help,
                         int64_t value) {
    print_family(out, name, type, help);
    fprintf(out, "heaptally_%s %" PRId64 "\n", name, value);
}

// Another tool's file has no facts.
static void print_fact(FILE *out, const char *name, const char *type, const char *help,
                       const struct profile *profile, const char *key) {
    int64_t value = count_fact(profile, key, -1);
    if (value >= 0)
        print_metric(out, name, type, help, value);
}

static void print_total(FILE *out, const char *name, const char *help, const struct sites *sites,
                        enum heap_type type) {
    if (has_heap_type(sites->profile, type))
        print_metric(out, name, metric_type(type), help, sites_total(sites, type));
}

static void print_totals(FILE *out, const struct sites *sites) {
    const struct profile *profile = sites->profile;
    print_total(out, "live_bytes", "Estimated bytes in use.", sites, HEAP_INUSE_SPACE);
    print_total(out, "live_objects", "Estimated allocations in use.", sites, HEAP_INUSE_OBJECTS);
    print_total(out, "allocated_bytes_total", "Estimated bytes ever allocated.", sites,
                HEAP_ALLOC_SPACE);
    print_total(out, "allocated_objects_total", "Estimated allocations ever made.", sites,
                HEAP_ALLOC_OBJECTS);
    if (is_heap_profile(profile))
        print_metric(out, "sampling_rate_bytes", "gauge", "Mean bytes between samples.",
                     profile->period);
    print_fact(out, "peak_bytes", "gauge", "High-water mark of the estimated bytes in use.",
               profile, FACT_PEAK_BYTES);
    print_fact(out, "samples_total", "counter", "Allocations that were sampled.", profile,
               FACT_SAMPLES_TAKEN);
    print_fact(out, "live_samples", "gauge", "Sampled allocations in use.", profile,
               FACT_SAMPLES_LIVE);
    print_fact(out, "dropped_samples_total", "counter",
               "Samples missing from the live totals, for want of room.", profile,
               has_cumulative_totals(profile) ? FACT_DROPPED_EVER : FACT_SAMPLES_DROPPED);
    print_fact(out, "processes", "gauge", "Processes whose heaps are summed.", profile,
               FACT_PROCESSES);
    print_fact(out, "ledger_bytes", "gauge", "Memory that the profiler's records take.", profile,
               FACT_LEDGER_BYTES);
}

static void print_label_value(FILE *out, const char *text) {
    char *valid = terminal_text(text);
    for (const char *at = valid; *at; at++)
        fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    free(valid);
}

static int largest_first(const void *left, const void *right, void *type) {
    int64_t a = ((const struct named_sums *)left)->amounts[*(enum heap_type *)type];
    int64_t b = ((const struct named_sums *)right)->amounts[*(enum heap_type *)type];
    return (a < b) - (a > b);
}

static void print_top_sites(FILE *out, const char *name, const char *help, struct named_sums *sums,
                            size_t count, enum heap_type type) {
    print_family(out, name, metric_type(type), help);
    qsort_r(sums, count, sizeof *sums, largest_first, &type);
    for (size_t i = 0; i < count && i < TOP_SITES && sums[i].amounts[type] > 0; i++) {
        fprintf(out, "heaptally_%s{site=\"", name);
        print_label_value(out, sums[i].name);
        fprintf(out, "\"} %" PRId64 "\n", sums[i].amounts[type]);
    }
}

// The namer works on samples, so the profile's first ones are overwritten with the rows.
static void print_sites(FILE *out, const struct sites *sites) {
    for (size_t i = 0; i < sites->rows.count; i++)
        sites->profile->samples.items[i] = sites->rows.items[i].sample;
    struct namer *namer = namer_new(sites->profile, &(struct naming){0});
    struct named_sums *sums = calloc(namer_count(namer) + 1, sizeof *sums);
    for (size_t i = 0; i < sites->rows.count; i++) {
        struct named_stack stack = namer_stack(namer, i);
        for (int type = 0; stack.count && type < HEAP_TYPE_COUNT; type++) {
            sums[stack.names[0]].name = namer_text(namer, stack.names[0]);
            sums[stack.names[0]].amounts[type] += sites->rows.items[i].totals.amounts[type];
        }
    }
    if (has_heap_type(sites->profile, HEAP_INUSE_SPACE))
        print_top_sites(out, "site_live_bytes", "Estimated bytes in use, for the top sites.", sums,
                        namer_count(namer), HEAP_INUSE_SPACE);
    if (has_heap_type(sites->profile, HEAP_ALLOC_SPACE))
        print_top_sites(out, "site_allocated_bytes_total",
                        "Estimated bytes ever allocated, for the top sites.", sums,
                        namer_count(namer), HEAP_ALLOC_SPACE);
    free(sums);
    namer_free(namer);
}

void route_metrics(struct served *served, const struct http_request *request,
                   struct http_reply *reply) {
    // One process's totals by function never fall, so they need no help.
    enum reading_use use =
        served->feed.is_service && !http_parameter(request, "pid") ? FOR_SCRAPER : FOR_REPORT;
    feed_enter(&served->feed);
    struct sites sites = {.profile = read_requested(served, request, use, reply)};
    FILE *out =
        sites.profile ? reply_open(reply, "text/plain; version=0.0.4; charset=utf-8") : NULL;
    if (out) {
        sites_gather(&sites, sites.profile);
        print_totals(out, &sites);
        print_sites(out, &sites);
        close_memory_stream(out);
    }
    sites_end(&sites);
    feed_leave(&served->feed);
}
