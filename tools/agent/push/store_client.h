// Posts to a profile store over HTTP. It follows no redirect, and keeps
// credentials out of all that it reports.
#pragma once

#include "tools/agent/push/protocol.h"
#include "tools/base/failure.h"

#include <poll.h>

enum post_outcome {
    POST_ACCEPTED,
    POST_REJECTED,   // and would be again
    POST_DEFERRED,   // the server asks for another try
    POST_UNSENT,     // it never reached the server
    POST_UNANSWERED, // it may have been stored
};

struct post_result {
    void *tag; // what store_client_post was given
    enum post_outcome outcome;
    uint64_t retry_after_ns; // 0 unless the server named a delay
    char reason[512];        // untrusted text
};

struct store_client;

// Checks the URL and reads the credentials.
struct store_client *store_client_new(const struct protocol *protocol,
                                      const struct push_settings *settings,
                                      struct failure *failure);
void store_client_free(struct store_client *client); // accepts NULL

const char *store_client_url(const struct store_client *client);
// Tells this URL, tenant and service from every other.
uint32_t store_client_identity(const struct store_client *client);

// `body` must last until the result has come. `tag` may not be NULL.
void store_client_post(struct store_client *client, const struct encoded *body, void *tag);

// Moves the requests on. It waits, at most until a moment on the steady clock, for one of them or
// for one of up to four descriptors to be readable. Take every result before the next call.
void store_client_wait(struct store_client *client, uint64_t deadline_ns, struct pollfd *others,
                       size_t other_count);
// False if there is none left.
bool store_client_result(struct store_client *client, struct post_result *result);
