// /scan: a POST scans the heap of what the page shows, and adds the result to its history. A GET
// tells how far the scan has come.
#include "tools/agent/serve/routes.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/scan/scan_argument.h"

#include <fcntl.h>
#include <unistd.h>

typedef ARRAY(pid_t) pid_array;

static void note_progress(void *context, const char *line) {
    struct scan_progress *progress = context;
    pthread_mutex_lock(&progress->lock);
    snprintf(progress->line, sizeof progress->line, "%s", line);
    pthread_mutex_unlock(&progress->lock);
}

// The processes that a snapshot would show, the oldest first.
static pid_array pids_to_scan(struct feed *feed) {
    pid_array pids = {0};
    feed_enter(feed);
    feed_scan(feed);
    const struct followed *chosen = feed_choose(feed, 0, PROCESS_RUNNING);
    ARRAY_EACH (member, feed->follower.members)
        if (*member == chosen || (feed->is_service && !(*member)->is_retired &&
                                  followed_state(*member) == PROCESS_RUNNING))
            *APPEND(pids) = (*member)->pid;
    feed_leave(feed);
    return pids;
}

// A scan asks to be killed first if memory runs out. The server takes that back afterwards.
static struct profile *scan_process(pid_t pid, struct failure *failure) {
    char argument[16], score[16];
    int file = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    int size = file < 0 ? 0 : (int)read(file, score, sizeof score);
    snprintf(argument, sizeof argument, "%d", pid);
    struct profile *profile = scan_argument(argument, &(struct scan_flags){0}, failure);
    if (size > 0)
        dprintf(file, "%.*s", size, score);
    if (file >= 0)
        close(file);
    if (profile)
        demangle_functions(profile);
    return profile;
}

// A worker may end at any moment. Any other failure is the whole scan's.
static struct profile *scan_service(const pid_array *pids, struct failure *failure) {
    struct service_sum *summing = service_sum_new(WITH_PID);
    bool is_good = true;
    for (size_t i = 0; is_good && i < pids->count; i++) {
        struct profile *profile = scan_process(pids->items[i], failure);
        is_good =
            profile ? service_sum_add(summing, profile, failure) : failure->cause == CAUSE_GONE;
    }
    struct profile *sum = service_sum_end(summing);
    if (!is_good)
        profile_free(sum);
    return is_good ? sum : NULL;
}

// The feed is left free meanwhile, so scrapers and snapshots do not wait.
static void scan_into_history(struct served *served, struct http_reply *reply) {
    struct feed *feed = &served->feed;
    pid_array pids = pids_to_scan(feed);
    if (!pids.count) {
        http_fail(reply, 404, "no process is running here, so there is no heap to scan");
        return;
    }
    struct failure failure;
    note_progress(&served->scan, "starting");
    progress_divert(note_progress, &served->scan);
    struct profile *profile =
        feed->is_service ? scan_service(&pids, &failure) : scan_process(*pids.items, &failure);
    progress_divert(NULL, NULL);
    note_progress(&served->scan, "");
    free(pids.items);
    if (!profile) {
        http_fail(reply, 500, "%s", failure.text);
        return;
    }
    feed_enter(feed);
    feed_add_snapshot(feed, profile);
    feed_leave(feed);
    close_memory_stream(reply_open(reply, TYPE_TEXT));
}

void route_scan(struct served *served, const struct http_request *request,
                struct http_reply *reply) {
    struct scan_progress *progress = &served->scan;
    if (!request->is_post) {
        FILE *out = reply_open(reply, TYPE_TEXT);
        pthread_mutex_lock(&progress->lock);
        fputs(progress->line, out);
        pthread_mutex_unlock(&progress->lock);
        close_memory_stream(out);
    } else if (!served->allows_rate) {
        http_fail(reply, 403,
                  "a scan reads the whole heap, so it needs a server with --allow-rate");
    } else if (is_from_another_site(request)) {
        http_fail(reply, 403, "another web site may not ask for a scan");
    } else if (atomic_exchange(&progress->is_running, true)) {
        http_fail(reply, 429, "a scan is running already; its result will be on the page");
    } else {
        scan_into_history(served, reply);
        atomic_store(&progress->is_running, false);
    }
}
