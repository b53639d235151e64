// Pyroscope's Connect push API.
#include "tools/agent/push/protocol.h"
#include "tools/agent/schedule.h"
#include "tools/base/text.h"

#include "tools/agent/push/push_request.pb-c.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The server's default limits.
#define MAX_LABEL_NAMES 30
#define MAX_NAME_BYTES 1024
#define MAX_VALUE_BYTES 2048

#define FIXED_LABELS 3 // __name__, __delta__ and service_name

// What Alloy calls the same profiles of a Go service.
static const char *const TIME_NAMES[] = {[RECORD_CPU] = "process_cpu",
                                         [RECORD_WALL] = "wall",
                                         [RECORD_THREADS] = "goroutine",
                                         [RECORD_CONTENTION] = "mutex"};

static bool check_label(const struct push_label *label, struct failure *failure) {
    if (!follows_rule(label->name, "^[a-zA-Z_][a-zA-Z0-9_]*$") ||
        strlen(label->name) > MAX_NAME_BYTES)
        return fail(failure,
                    "--label %s: a Pyroscope label's name is up to %d letters, digits and _, and "
                    "does not start with a digit",
                    label->name, MAX_NAME_BYTES);
    if (strncmp(label->name, "__", 2) == 0 || strcmp(label->name, "service_name") == 0)
        return fail(failure, "--label %s: service_name and names that start with __ are reserved",
                    label->name);
    if (strlen(label->value) > MAX_VALUE_BYTES)
        return fail(failure, "--label %s: a value is at most %d bytes", label->name,
                    MAX_VALUE_BYTES);
    return true;
}

static bool check(const struct push_settings *settings, struct failure *failure) {
    if (!follows_rule(settings->service, "^[-a-zA-Z0-9_./]+$") ||
        strlen(settings->service) > MAX_VALUE_BYTES)
        return fail(failure,
                    "--service '%s': a Pyroscope service name is 1 to %d letters, digits and the "
                    "signs - _ . /",
                    settings->service, MAX_VALUE_BYTES);
    if (settings->version && strlen(settings->version) > MAX_VALUE_BYTES)
        return fail(failure, "--version: a value is at most %d bytes", MAX_VALUE_BYTES);
    if (settings->project)
        return fail(failure, "--project is for --protocol cloud-profiler");
    ARRAY_EACH (label, settings->labels)
        if (!check_label(label, failure))
            return false;
    return true;
}

static char *path(const struct push_settings *settings) {
    (void)settings;
    return strdup("/push.v1.PusherService/Push");
}

// The server turns a sample's labels into those of a series, so they obey the same rules and may
// not repeat a name of ours. As in Prometheus, one that would gets the prefix "exported_".
static void fit_name(struct profile *profile, struct profile_label *label,
                     const struct push_label *taken, size_t taken_count) {
    char name[MAX_NAME_BYTES + 1] = "exported_";
    char *bare = name + strlen(name);
    snprintf(bare, sizeof name - (bare - name), "%s", profile_string(profile, label->key));
    for (char *at = bare; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    const char *ours = find_push_label(taken, taken_count, bare);
    if (ours && strcmp(ours, profile_string(profile, label->text)) == 0)
        label->text = 0; // the series says as much
    bool is_free = !ours && *bare && !isdigit((unsigned char)*bare) && strncmp(bare, "__", 2) != 0;
    label->key = profile_intern(profile, is_free ? bare : name);
}

static void fit_value(struct profile *profile, struct profile_label *label) {
    char *value = utf8_text(profile_string(profile, label->text));
    utf8_cut(value, MAX_VALUE_BYTES);
    label->text = profile_intern(profile, value);
    free(value);
}

static void drop_surplus_labels(struct profile_label *labels, size_t count, size_t room) {
    profile_text kept[MAX_LABEL_NAMES];
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < kept_count; k++)
            if (kept[k] == labels[i].key || kept_count == room)
                labels[i].text = 0;
        if (labels[i].text)
            kept[kept_count++] = labels[i].key;
    }
}

static void fit_labels(const struct push_settings *settings, struct profile *profile) {
    struct push_label taken[MAX_REPORT_LABELS + 1] = {{"service_name", settings->service}};
    size_t count = report_labels(settings, profile, REPORT_LAST_HEAP, taken + 1);
    ARRAY_EACH (label, profile->labels) {
        if (!label->text)
            continue;
        fit_value(profile, label);
        fit_name(profile, label, taken, count + 1);
    }
    ARRAY_EACH (sample, profile->samples)
        if (sample->labels.count)
            drop_surplus_labels(profile->labels.items + sample->labels.first, sample->labels.count,
                                MAX_LABEL_NAMES - FIXED_LABELS - count);
}

static void make_uuid(char text[37]) {
    uint64_t a = random_word(), b = random_word();
    snprintf(text, 37, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(a >> 32),
             (unsigned)(a >> 16 & 0xffff), (unsigned)(a & 0xfff), (unsigned)(b >> 50 | 0x8000),
             b & 0xffffffffffff);
}

static void pack(Pyroscope__Label **labels, size_t count, const struct encoded *file,
                 struct encoded *body) {
    char id[37];
    make_uuid(id);
    Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT, *samples = &sample;
    sample.raw_profile = (ProtobufCBinaryData){.len = file->size, .data = file->bytes};
    sample.id = id;
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *all_series = &series;
    series.n_labels = count;
    series.labels = labels;
    series.n_samples = 1;
    series.samples = &samples;
    Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;
    request.n_series = 1;
    request.series = &all_series;
    body->bytes = malloc(pyroscope__push_request__get_packed_size(&request));
    body->size = pyroscope__push_request__pack(&request, body->bytes);
}

static void pack_with_labels(const struct push_settings *settings, const struct heap_report *report,
                             const struct encoded *file, struct encoded *body) {
    // __delta__=false means "do not subtract the previous push; that has been done".
    struct push_label texts[FIXED_LABELS + MAX_REPORT_LABELS] = {
        {"__name__", report->kind == REPORT_TIME ? TIME_NAMES[report->time_kind] : "memory"},
        {"__delta__", "false"},
        {"service_name", settings->service}};
    size_t count = FIXED_LABELS + report_labels(settings, report->sites.profile, report->kind,
                                                texts + FIXED_LABELS);
    Pyroscope__Label labels[COUNT_OF(texts)], *pointers[COUNT_OF(texts)];
    for (size_t i = 0; i < count; i++) {
        pyroscope__label__init(pointers[i] = &labels[i]);
        labels[i].name = (char *)texts[i].name;
        labels[i].value = utf8_text(texts[i].value);
    }
    pack(pointers, count, file, body);
    for (size_t i = 0; i < count; i++)
        free(labels[i].value);
}

static void encode(const struct push_settings *settings, const struct heap_report *report,
                   struct request_bodies *bodies) {
    struct export_form form = {.first_type = HEAP_ALLOC_OBJECTS,
                               .last_type = HEAP_INUSE_SPACE,
                               .default_type = HEAP_INUSE_SPACE,
                               .time_ns = report->time_ns,
                               .duration_ns = report->duration_ns};
    if (report->kind == REPORT_TIME)
        form = time_export_form(report->sites.profile);
    struct profile_limits limits = {settings->max_samples, settings->max_bytes,
                                    .label_sets = STORE_MAX_LABEL_SETS};
    struct encoded file;
    export_trimmed(&report->sites, &form, &limits, &file);
    pack_with_labels(settings, report, &file, &bodies->items[bodies->count++]);
    free(file.bytes);
}

const struct protocol PYROSCOPE_PROTOCOL = {
    .name = "pyroscope",
    .content_type = "application/proto",
    // Those of Grafana Alloy, the server's own client. Pyroscope 1 drops a repeat at once, and
    // Pyroscope 2 counts it until it has compacted its blocks; either beats a lost profile.
    .retries = {.first_delay_ns = 500 * NS_PER_MS,
                .longest_delay_ns = 300 * NS_PER_SECOND,
                .growth = 2,
                .resends_unanswered = true,
                // Pyroscope 2 answers only when it has written its next segment, twice a second.
                .most_at_once = 64},
    .reads_environment = true,
    .check = check,
    .path = path,
    .fit_labels = fit_labels,
    .encode = encode,
};
