// Google Cloud Profiler's profiles:createOffline, of API v2.
#include "dump/base/units.h"
#include "tools/agent/push/protocol.h"
#include "tools/base/base64.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_VALUE_BYTES 512
#define MAX_LABELS_BYTES 1024
// Of those, what a profile's own labels may need: the names instance, program, pid and killed, a
// host name of 64 bytes, a program's name of MAX_PROGRAM_BYTES, a pid of 7 digits, and "true".
#define MAX_PROGRAM_BYTES 128
#define OWN_LABELS_BYTES (24 + 64 + MAX_PROGRAM_BYTES + 7 + 4)

static bool check_labels(const struct push_settings *settings, struct failure *failure) {
    size_t version_bytes = settings->version ? strlen(settings->version) : 0;
    if (version_bytes > MAX_VALUE_BYTES)
        return fail(failure, "--version: a value is at most %d bytes", MAX_VALUE_BYTES);
    size_t bytes = settings->version ? strlen("version") + version_bytes : 0;
    ARRAY_EACH (label, settings->labels) {
        if (!follows_rule(label->name, "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"))
            return fail(failure,
                        "--label %s: a Cloud Profiler label's name is up to 63 small letters, "
                        "digits and -, and starts and ends with a letter or digit",
                        label->name);
        if (strlen(label->value) > MAX_VALUE_BYTES)
            return fail(failure, "--label %s: a value is at most %d bytes", label->name,
                        MAX_VALUE_BYTES);
        bytes += strlen(label->name) + strlen(label->value);
    }
    if (bytes > MAX_LABELS_BYTES - OWN_LABELS_BYTES)
        return fail(failure,
                    "--label: Cloud Profiler takes at most %d bytes of labels, of which "
                    "instance, program and pid leave %d",
                    MAX_LABELS_BYTES, MAX_LABELS_BYTES - OWN_LABELS_BYTES);
    return true;
}

static bool check(const struct push_settings *settings, struct failure *failure) {
    if (!follows_rule(settings->service, "^[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?$"))
        return fail(failure,
                    "--service '%s': a Cloud Profiler service name is up to 255 small letters, "
                    "digits and the signs - _ . and starts and ends with a letter or digit",
                    settings->service);
    if (!settings->project || !settings->token_file)
        return fail(failure, "Cloud Profiler needs --project and --token-file");
    if (!follows_rule(settings->project, "^[a-z][-a-z0-9:.]{4,61}[a-z0-9]$"))
        return fail(failure,
                    "--project '%s': a project id is 6 to 63 small letters, digits and the signs "
                    "- : . and starts with a letter and ends with a letter or digit",
                    settings->project);
    if (settings->basic_auth_file || settings->tenant_file)
        return fail(failure, "Cloud Profiler takes --token-file, and no other credentials");
    if (!check_labels(settings, failure))
        return false;
    say("pushing to Cloud Profiler is experimental: it is tested only against a stand-in");
    return true;
}

static char *path(const struct push_settings *settings) {
    char *text;
    return asprintf(&text, "/v2/projects/%s/profiles:createOffline", settings->project) < 0 ? NULL
                                                                                            : text;
}

// Values are cut to what is left of `*room`, since a host or program may have any name.
static json_t *labels_object(const struct push_label *labels, size_t count, size_t *room) {
    json_t *object = json_object();
    for (size_t i = 0; i < count && strlen(labels[i].name) < *room; i++) {
        *room -= strlen(labels[i].name);
        char *value = utf8_text(labels[i].value);
        utf8_cut(value, strcmp(labels[i].name, "program") == 0 ? MIN(*room, MAX_PROGRAM_BYTES)
                                                               : MIN(*room, MAX_VALUE_BYTES));
        *room -= strlen(value);
        json_object_set_new(object, labels[i].name, json_string(value));
        free(value);
    }
    return object;
}

static json_t *describe(const struct push_settings *settings, const struct heap_report *report) {
    struct push_label labels[MAX_REPORT_LABELS];
    size_t count = report_labels(settings, report->sites.profile, report->kind, labels);
    // Those that all replicas share come first, and name the deployment.
    size_t shared = settings->labels.count;
    shared += shared < count && strcmp(labels[shared].name, "version") == 0;
    size_t room = MAX_LABELS_BYTES;
    json_t *of_deployment = labels_object(labels, shared, &room);
    json_t *of_profile = labels_object(labels + shared, count - shared, &room);
    return json_pack("{s{ss ss so} so}", "deployment", "projectId", settings->project, "target",
                     settings->service, "labels", of_deployment, "labels", of_profile);
}

static void set_duration(json_t *body, uint64_t ns) {
    json_t *text =
        json_sprintf("%" PRIu64 ".%09" PRIu64 "s", ns / NS_PER_SECOND, ns % NS_PER_SECOND);
    json_object_set_new(body, "duration", text);
}

static void add_body(const struct push_settings *settings, const struct heap_report *report,
                     const char *profile_type, const struct export_form *form,
                     struct request_bodies *bodies) {
    if (column_in_slot(report->sites.profile, form->default_type) == NO_TYPE)
        return;
    struct profile_limits limits = {settings->max_samples, settings->max_bytes, .label_sets = 0};
    struct encoded file;
    export_trimmed(&report->sites, form, &limits, &file);
    bool is_one_moment =
        report->kind == REPORT_TIME ? !form->duration_ns : form->first_type != HEAP_ALLOC_OBJECTS;
    char *bytes = base64_of(file.bytes, file.size);
    json_t *body = describe(settings, report);
    json_object_set_new(body, "profileType", json_string(profile_type));
    if (!is_one_moment)
        set_duration(body, form->duration_ns);
    json_object_set_new(body, "profileBytes", json_string(bytes));
    char *text = allocated(json_dumps(body, JSON_COMPACT));
    bodies->items[bodies->count++] = (struct encoded){text, strlen(text)};
    json_decref(body);
    free(bytes);
    free(file.bytes);
}

static void encode(const struct push_settings *settings, const struct heap_report *report,
                   struct request_bodies *bodies) {
    static const char *const TIME_TYPES[] = {[RECORD_CPU] = "CPU",
                                             [RECORD_WALL] = "WALL",
                                             [RECORD_THREADS] = "THREADS",
                                             [RECORD_CONTENTION] = "CONTENTION"};
    if (report->kind == REPORT_TIME) {
        struct export_form form = time_export_form(report->sites.profile);
        add_body(settings, report, TIME_TYPES[report->time_kind], &form, bodies);
        return;
    }
    struct export_form live = {.first_type = HEAP_INUSE_OBJECTS,
                               .last_type = HEAP_INUSE_SPACE,
                               .default_type = HEAP_INUSE_SPACE,
                               .time_ns = report->time_ns};
    struct export_form allocated = {.first_type = HEAP_ALLOC_OBJECTS,
                                    .last_type = HEAP_ALLOC_SPACE,
                                    .default_type = HEAP_ALLOC_SPACE,
                                    .time_ns = report->time_ns,
                                    .duration_ns = report->duration_ns};
    add_body(settings, report, "HEAP", &live, bodies);
    add_body(settings, report, "HEAP_ALLOC", &allocated, bodies);
}

const struct protocol CLOUD_PROFILER_PROTOCOL = {
    .name = "cloud-profiler",
    .content_type = "application/json",
    // Those of Google's own clients.
    .retries = {.first_delay_ns = 60 * NS_PER_SECOND,
                .longest_delay_ns = 3600 * NS_PER_SECOND,
                .growth = 1.3,
                .most_at_once = 1},
    .check = check,
    .path = path,
    .encode = encode,
};
