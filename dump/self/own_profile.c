#include "dump/self/own_profile.h"

#include "dump/base/quiet_write.h"
#include "dump/self/own_ledger.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

const struct memory_survey *_Atomic own_profile_survey;

int own_work_begin(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sampler_pause();
    return cancel_state;
}

void own_work_end(int cancel_state) {
    sampler_resume();
    pthread_setcancelstate(cancel_state, NULL);
}

static void meter(bool is_stopping) {
    const struct memory_survey *survey = own_profile_survey;
    if (survey)
        survey->meter(is_stopping);
}

static void copy_findings(const struct profile *findings, struct profile *profile) {
    ARRAY_EACH (comment, findings->comments)
        profile_add_comment(profile, profile_string(findings, *comment));
}

static int take(struct own_profile *own, const struct profile_request *request) {
    meter(false);
    const struct memory_survey *survey = own_profile_survey;
    struct profile *findings = survey && !request->peak ? profile_new() : NULL;
    if (findings)
        survey->measure(findings);
    enum ledger_status status = snapshot_read(&OWN_LEDGER, &own->snapshot);
    own->profile = status == LEDGER_OK ? snapshot_profile(&own->snapshot, request) : NULL;
    if (!own->profile)
        snapshot_end(&own->snapshot);
    else if (findings && !findings->out_of_memory)
        copy_findings(findings, own->profile);
    profile_free(findings);
    meter(true);
    return own->profile ? 0 : status == LEDGER_OK || status == LEDGER_NO_MEMORY ? ENOMEM : EIO;
}

int own_profile_take(struct own_profile *own, const char *reason, bool peak) {
    // Not /proc/self, which has no root or exe once the first thread has ended.
    struct profile_request request = {reason, peak, {.process = "/proc/thread-self"}};
    int state = own_work_begin();
    int error = sampler_is_running() ? take(own, &request) : ENOTSUP;
    own_work_end(state);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

void own_profile_end(struct own_profile *own) {
    int state = own_work_begin();
    meter(false);
    snapshot_end(&own->snapshot);
    profile_free(own->profile);
    meter(true);
    own_work_end(state);
}

int own_profile_dump(const char *reason, bool peak, const char *path, struct dump_file *file) {
    file->path[0] = '\0';
    int state = own_work_begin(), result = -1;
    struct own_profile *own = malloc(sizeof *own); // the caller's stack may be small
    if (own && own_profile_take(own, reason, peak) == 0) {
        snapshot_end(&own->snapshot);
        result = dump_file_write(own->profile, path, file);
        profile_free(own->profile);
        meter(true);
    }
    free(own);
    own_work_end(state);
    return result;
}

bool own_profile_dump_or_warn(const char *reason, bool peak, struct dump_file *file) {
    static int last_error;
    int error = own_profile_dump(reason, peak, NULL, file) == 0 ? 0 : errno;
    if (__atomic_exchange_n(&last_error, error, __ATOMIC_RELAXED) != error && error)
        warn_user("cannot write %s: %s", file->path[0] ? file->path : "a dump", error_text(error));
    return !error;
}
