#include "tools/agent/serve/standing_recording.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STANDING_FREQUENCY 19
// While there is no process to record, it looks for one this often.
#define RETRY_MS 2000

struct standing_recording {
    struct feed *feed;
    pthread_t thread;
    // Readable while somebody wants the recording. A lock alone would never be let go of.
    int wanted;
    pthread_mutex_t turnstile, lock; // the second guards `recording`
    struct recording *recording;     // NULL while there is nothing to record
    atomic_bool is_stopping;
};

struct recording *feed_record(struct feed *feed, enum record_kind kind, pid_t pid,
                              uint64_t frequency, struct failure *failure) {
    struct record_request request = {.kind = kind, .frequency = frequency};
    feed_enter(feed);
    feed_scan(feed);
    const struct followed *chosen = feed_choose(feed, pid, PROCESS_RUNNING);
    if (feed->is_service && !pid) {
        request.takes_descendants = request.labels_programs = request.is_of_service = true;
        ARRAY_EACH (member, feed->follower.members)
            if (!(*member)->is_retired)
                record_request_add(&request, *member);
    } else if (chosen) {
        record_request_add(&request, chosen);
    }
    feed_leave(feed);
    struct recording *recording = request.pid ? recording_start(&request, failure) : NULL;
    if (!request.pid)
        fail_because(failure, CAUSE_GONE,
                     "time can be recorded only of a running process that is served here, and "
                     "whose memory this server may read");
    free(request.others.items);
    return recording;
}

static bool start_if_missing(struct standing_recording *standing, struct failure *failure) {
    if (!standing->recording)
        standing->recording =
            feed_record(standing->feed, RECORD_CONTENTION, 0, STANDING_FREQUENCY, failure);
    return standing->recording;
}

static void *keep_recording(void *context) {
    struct standing_recording *standing = context;
    struct failure ignored; // a scraper's own try tells it why
    while (!standing->is_stopping) {
        pthread_mutex_lock(&standing->turnstile);
        pthread_mutex_lock(&standing->lock);
        pthread_mutex_unlock(&standing->turnstile);
        if (!start_if_missing(standing, &ignored)) {
            poll(&(struct pollfd){.fd = standing->wanted, .events = POLLIN}, 1, RETRY_MS);
        } else if (recording_run(standing->recording, UINT64_MAX, standing->wanted) ==
                   RECORDING_IS_OVER) {
            recording_free(standing->recording);
            standing->recording = NULL;
        }
        pthread_mutex_unlock(&standing->lock);
    }
    return NULL;
}

struct standing_recording *standing_recording_start(struct feed *feed) {
    struct standing_recording *standing = malloc(sizeof *standing);
    *standing = (struct standing_recording){.feed = feed,
                                            .wanted = eventfd(0, EFD_CLOEXEC),
                                            .turnstile = PTHREAD_MUTEX_INITIALIZER,
                                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (standing->wanted >= 0 &&
        !(errno = pthread_create(&standing->thread, NULL, keep_recording, standing)))
        return standing;
    if (standing->wanted >= 0)
        close(standing->wanted);
    free(standing);
    return NULL;
}

void standing_recording_stop(struct standing_recording *standing) {
    if (!standing)
        return;
    standing->is_stopping = true;
    eventfd_write(standing->wanted, 1);
    pthread_join(standing->thread, NULL);
    recording_free(standing->recording);
    close(standing->wanted);
    free(standing);
}

struct profile *standing_recording_read(struct standing_recording *standing,
                                        struct failure *failure) {
    pthread_mutex_lock(&standing->turnstile);
    eventfd_write(standing->wanted, 1);
    pthread_mutex_lock(&standing->lock);
    eventfd_read(standing->wanted, &(eventfd_t){0});
    struct profile *profile = NULL;
    if (start_if_missing(standing, failure)) {
        feed_enter(standing->feed);
        profile = recording_profile(standing->recording);
        feed_leave(standing->feed);
    }
    pthread_mutex_unlock(&standing->lock);
    pthread_mutex_unlock(&standing->turnstile);
    if (profile) { // to Parca, a duration would make it a difference
        profile->time_ns += profile->duration_ns;
        profile->duration_ns = 0;
    }
    return profile;
}
