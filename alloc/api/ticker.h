// Calls a function at intervals, on a thread of its own. These calls allocate and block.
#pragma once

#include <stdint.h>

// `context` is passed to free when the ticker has ended. Returns NULL with errno set. Call it
// between own_work_begin and own_work_end.
struct ticker *ticker_start(uint64_t interval_ns, void (*tick)(void *context), void *context);

// Waits for a running tick, unless it is called from that tick.
void ticker_stop(struct ticker *ticker);
