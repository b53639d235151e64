// The bounded queue of requests that a store has yet to accept. It sends them in order, several at
// once while the store takes them, tries again with back-off where the protocol says to, and prints
// what goes wrong.
#pragma once

#include "tools/agent/push/store_client.h"

// Pyroscope refuses a profile that is older.
#define OLDEST_PROFILE_NS (3600 * NS_PER_SECOND)

struct outbox {
    struct store_client *client;
    struct retry_rules rules;
    ARRAY(struct waiting_request *) requests; // oldest first
    size_t bytes;
    size_t posted_count, posted_bytes; // of those, the ones on their way
    size_t window; // how many may be; it grows with each that is taken, and is 1 after a failure
    uint64_t delay_ns;       // the longest wait after the next failure; it grows with each
    uint64_t next_try_ns;    // on the steady clock; 0 unless the last try failed
    uint64_t accepted, lost; // since the start
};

void outbox_start(struct outbox *outbox, struct store_client *client, struct retry_rules rules);

// While it is full, a caller should take no new profile: the allocations will be in a later one.
bool outbox_is_full(const struct outbox *outbox);

// Takes the body over. Messages call it "the profile of `subject`". Unless it is NULL,
// `may_have_arrived` is set when the store has taken it, or has given no answer.
void outbox_add(struct outbox *outbox, struct encoded body, const char *subject,
                bool *may_have_arrived);

// Does what is due, and waits as store_client_wait does. It may return early.
void outbox_work(struct outbox *outbox, uint64_t deadline_ns, struct pollfd *others,
                 size_t other_count);

// Sends until none is left, or until `patience_ns` have passed with none accepted. It then gives up
// on the rest.
void outbox_flush(struct outbox *outbox, uint64_t patience_ns);
