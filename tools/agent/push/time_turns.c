#include "tools/agent/push/time_turns.h"

#include "tools/agent/schedule.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TURN_NS (10 * NS_PER_SECOND)

struct time_turns time_turns_new(struct record_kinds kinds, uint64_t interval_ns) {
    return (struct time_turns){.kinds = kinds,
                               .request.kind = RECORD_KIND_COUNT - 1,
                               .duration_ns = earlier_of(TURN_NS, interval_ns / 2),
                               .done = -1};
}

static void *take_turn(void *context) {
    struct time_turns *turns = context;
    struct recording *recording = recording_start(&turns->request, &turns->failure);
    if (recording) {
        recording_run(recording,
                      turns->request.kind == RECORD_THREADS ? TURN_NS : turns->duration_ns,
                      turns->done);
        turns->profile = recording_profile(recording);
        demangle_functions(turns->profile);
    }
    recording_free(recording);
    eventfd_write(turns->done, 1);
    return NULL;
}

static void end_turn(struct time_turns *turns) {
    if (turns->done >= 0)
        close(turns->done);
    turns->done = -1;
    turns->is_recording = false;
    free(turns->request.others.items);
}

void time_turns_begin(struct time_turns *turns, struct record_request request) {
    if (turns->is_recording || !request.pid || !record_kinds_has_any(turns->kinds)) {
        free(request.others.items);
        return;
    }
    request.kind = turns->request.kind;
    do
        request.kind = (request.kind + 1) % RECORD_KIND_COUNT;
    while (!turns->kinds.has[request.kind]);
    request.frequency = DEFAULT_FREQUENCY;
    turns->request = request;
    turns->profile = NULL;
    turns->is_recording = (turns->done = eventfd(0, EFD_CLOEXEC)) >= 0 &&
                          !(errno = pthread_create(&turns->thread, NULL, take_turn, turns));
    if (turns->is_recording)
        return;
    say("cannot start a recording: %s", strerror(errno));
    end_turn(turns);
}

struct profile *time_turns_finish(struct time_turns *turns, bool hurries) {
    if (hurries)
        eventfd_write(turns->done, 1);
    pthread_join(turns->thread, NULL);
    end_turn(turns);
    return turns->profile;
}
