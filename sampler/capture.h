// Where a thread is: its stack and its labels, in the form that the ledger stores. Every client of
// the sampler captures this way, and then finds its site with sampler/ledger/sites.h.
//
// It runs inside malloc, between guard_enter and guard_leave. It never allocates; it takes the rule
// cache's lock for an address that is new, and may change errno.
#pragma once

#include "dump/base/settings.h"
#include "sampler/ledger/sites.h"
#include "sampler/os/arch.h"

void capture_init(const struct settings *settings);

// The result lives in the caller's frame, and is only as large as the settings and the thread's
// labels require, since a fiber's stack can be tiny:
//
//     uint64_t room[capture_room_words()];
//     capture(caller, room, &origin);
size_t capture_room_words(void);
void capture(const struct registers *caller, uint64_t *room, struct origin *origin);
