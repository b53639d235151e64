#include "alloc/own/visits.h"

#include "alloc/base/start.h"
#include "dump/base/clock.h"
#include "sampler/heap/countdown.h"
#include "sampler/os/pages.h"

#include <stdatomic.h>
#include <sys/mman.h>

// The kernel clears this in a forked child. It is NULL in a library that was preloaded.
static struct door {
    atomic_long visitors; // below 0 in a child that a signal handler forked during a visit
    atomic_bool is_open;
    uint64_t opened_ns;
} * door;

static _Thread_local uint64_t known_opening;

bool visit_begin(void) {
    if (!door) {
        start_sampler_once();
        return true;
    }
    door->visitors++;
    if (!door->is_open) {
        door->visitors--;
        sampler_countdown = CHECKPOINT_BYTES; // or a child would come here for every allocation
        known_opening = 0;
        return false;
    }
    // The thread's gap may have been drawn for an earlier attach.
    if (known_opening != door->opened_ns) {
        known_opening = door->opened_ns;
        countdown_reset();
    }
    return true;
}

void visit_end(void) {
    if (door)
        door->visitors--;
}

bool visits_count(void) {
    door = pages_map(SMALLEST_PAGE);
    return door && pages_advise(door, SMALLEST_PAGE, MADV_WIPEONFORK);
}

bool visits_refuse(void) {
    door->is_open = false;
    return door->visitors <= 0;
}

void visits_admit(void) {
    door->opened_ns = clock_ns(CLOCK_MONOTONIC);
    door->is_open = true;
}
