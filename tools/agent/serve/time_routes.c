// The endpoints of Go's net/http/pprof that concern time.
#include "tools/agent/schedule.h"
#include "tools/agent/serve/routes.h"
#include "tools/agent/trim.h"
#include "tools/analysis/names/demangle.h"

#include <string.h>

#define DEFAULT_SECONDS 30 // as in Go
#define CLIENT_CHECK_NS (250 * NS_PER_MS)

static const struct time_path {
    const char *path;
    enum record_kind kind;
    const char *attachment;
} PATHS[] = {
#define PATH(folder, name, kind) \
    { "/debug/" folder name, kind, "attachment; filename=\"" name "\"" }
    PATH("pprof/", "profile", RECORD_CPU),
    PATH("pprof/", "wall", RECORD_WALL),
    PATH("pprof/", "goroutine", RECORD_THREADS),
    PATH("pprof/", "mutex", RECORD_CONTENTION),
    PATH("pprof/", "block", RECORD_CONTENTION),
    PATH("", "fgprof", RECORD_WALL), // where scrapers look for a Go service's wall-clock profile
#undef PATH
};

static const struct time_path *find_path(const char *path) {
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        if (strcmp(PATHS[i].path, path) == 0)
            return &PATHS[i];
    return NULL;
}

bool is_time_path(const char *path) {
    return find_path(path);
}

void print_time_links(const struct served *served, FILE *out) {
    for (const struct time_path *path = PATHS; path < PATHS + COUNT_OF(PATHS); path++)
        if (served->kinds.has[path->kind] && strstr(path->path, "/pprof/"))
            fprintf(out, "<li><a href=%s>%s</a>: %s\n", basename(path->path), basename(path->path),
                    RECORD_KIND_NAMES[path->kind]);
}

static struct profile *record_window(struct served *served, const struct http_request *request,
                                     enum record_kind kind, pid_t pid, uint64_t seconds,
                                     struct failure *failure) {
    struct recording *recording = feed_record(&served->feed, kind, pid, DEFAULT_FREQUENCY, failure);
    if (!recording)
        return NULL;
    uint64_t end_ns = steady_ns() + seconds * NS_PER_SECOND;
    bool has_client = true;
    for (uint64_t now_ns; has_client && (now_ns = steady_ns()) < end_ns;) {
        if (recording_run(recording, earlier_of(end_ns - now_ns, CLIENT_CHECK_NS), -1) ==
            RECORDING_IS_OVER)
            break;
        has_client = http_wait(request, steady_ns() + NS_PER_MS);
    }
    struct profile *profile = has_client ? recording_profile(recording) : NULL;
    if (!profile)
        fail_because(failure, CAUSE_GONE, "the window was cut short");
    recording_free(recording);
    return profile;
}

// Takes the profile over.
static void attach(struct http_reply *reply, const struct time_path *path,
                   struct profile *profile) {
    struct export_form form = time_export_form(profile);
    struct profile_limits limits = {STORE_MAX_SAMPLES, STORE_MAX_BYTES, .label_sets = SIZE_MAX};
    struct sites sites;
    struct encoded file;
    demangle_functions(profile);
    sites_gather(&sites, profile);
    export_trimmed(&sites, &form, &limits, &file);
    *reply = (struct http_reply){.status = 200,
                                 .type = "application/octet-stream",
                                 .body = file.bytes,
                                 .size = file.size,
                                 .attachment = path->attachment};
    sites_end(&sites);
}

static bool may_record(const struct served *served, const struct http_request *request,
                       enum record_kind kind, struct http_reply *reply) {
    if (!served->kinds.has[kind])
        http_fail(reply, 404,
                  "this profile is off; to turn it on, start heaptally with --profiles %s",
                  RECORD_KIND_NAMES[kind]);
    else if (is_from_another_site(request))
        http_fail(reply, 403, "another web site may not start a recording");
    return reply->status == 0;
}

void route_time(struct served *served, const struct http_request *request,
                struct http_reply *reply) {
    const struct time_path *path = find_path(request->path);
    uint64_t seconds = 0;
    pid_t pid;
    if (!may_record(served, request, path->kind, reply) || !requested_pid(request, &pid, reply) ||
        !requested_seconds(request, &seconds, reply))
        return;
    struct failure failure;
    struct profile *profile;
    if (path->kind == RECORD_CONTENTION && !seconds && !pid) {
        profile = standing_recording_read(served->contention, &failure);
    } else if (admit_window(served, reply)) {
        // A profile of threads ends by itself, at once.
        profile = record_window(served, request, path->kind, pid,
                                seconds && path->kind != RECORD_THREADS ? seconds : DEFAULT_SECONDS,
                                &failure);
        dismiss_window(served);
    } else {
        return;
    }
    if (profile)
        attach(reply, path, profile);
    else
        http_fail(reply, failure.cause != CAUSE_GONE ? 500 : pid ? 404 : 503, "%s", failure.text);
}
