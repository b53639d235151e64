#include "tools/agent/serve/server.h"

#include "tools/agent/schedule.h"
#include "tools/agent/serve/routes.h"
#include "tools/base/message.h"
#include "tools/render/page/page.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

bool server_listen(const struct serve_settings *settings, struct listener *listener,
                   struct failure *failure) {
    if (settings->history_limit < 1 || settings->history_limit > PAGE_MAX_DUMPS)
        return fail(failure, "--history: expected 1 to %d", PAGE_MAX_DUMPS);
    if (!is_allowed_interval(settings->interval_ns))
        return fail(failure, "the interval between snapshots must be from 10ms to 24h");
    return listener_open(listener, &settings->listen, failure);
}

// Takes a snapshot or only looks for news of processes, and sets `*root_exit` to the descriptor to
// wait on. Returns whether there is more to serve.
static bool tend_feed(struct served *served, bool takes_snapshot, int *root_exit) {
    struct feed *feed = &served->feed;
    struct failure failure;
    feed_enter(feed);
    if (takes_snapshot)
        feed_update_history(feed, served->interval_ns / 2, &failure);
    else
        feed_scan(feed);
    bool goes_on = !follower_is_done(&feed->follower);
    *root_exit = feed->follower.root_has_ended ? -1 : feed->follower.root_exit;
    feed_leave(feed);
    return goes_on;
}

static void serve_until_stopped(struct served *served, struct http_server *http, int stop) {
    struct pollfd waits[] = {{.fd = stop, .events = POLLIN}, {.fd = -1, .events = POLLIN}};
    for (uint64_t snapshot_ns = 0; !waits[0].revents;) {
        bool is_due = steady_ns() >= snapshot_ns;
        if (is_due)
            snapshot_ns = steady_ns() + served->interval_ns;
        // Without the root to wait for, only a scan tells that the rest have ended.
        bool needs_scan =
            served->feed.follower.target.root && (waits[1].fd < 0 || waits[1].revents);
        if ((is_due || needs_scan) && !tend_feed(served, is_due, &waits[1].fd)) {
            say("the process has ended");
            return;
        }
        poll(waits, COUNT_OF(waits),
             ms_until(earlier_of(snapshot_ns, steady_ns() + NS_PER_SECOND)));
        http_expire(http);
    }
}

static bool start_contention(struct served *served, struct failure *failure) {
    return !served->kinds.has[RECORD_CONTENTION] ||
           (served->contention = standing_recording_start(&served->feed)) ||
           fail(failure, "cannot start a thread: %s", strerror(errno));
}

bool server_run(const struct serve_settings *settings, const struct listener *listener,
                const struct follow_target *target, int stop, struct failure *failure) {
    struct served served = {.interval_ns = settings->interval_ns,
                            .instance = random_word(),
                            .allows_rate = settings->allows_rate,
                            .kinds = settings->kinds,
                            .scan.lock = PTHREAD_MUTEX_INITIALIZER};
    struct http_server *http = NULL;
    if (feed_start(&served.feed, target, settings->history_limit, settings->all, failure) &&
        start_contention(&served, failure))
        http = http_start(listener, route_request, &served, failure);
    bool has_started = http;
    if (has_started) {
        say("serving at %s/ and %s/debug/pprof/heap", listener->url, listener->url);
        serve_until_stopped(&served, http, stop);
        http_stop(http);
    }
    standing_recording_stop(served.contention);
    feed_end(&served.feed);
    return has_started;
}
