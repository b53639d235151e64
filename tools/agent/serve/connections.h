// Keeps slow clients from holding the server. libmicrohttpd's own timeout starts again with every
// byte, so it does not stop one that trickles. Any thread may call these.
#pragma once

#include <pthread.h>
#include <stdint.h>

#define MAX_CONNECTIONS 512

struct connection {
    int socket;
    uint64_t waiting_since_ns; // 0 in an unused entry
    uint64_t deadline_ns;      // UINT64_MAX while the server is at work, or once it is cut off
};

struct connections {
    pthread_mutex_t lock; // guards `open`
    struct connection open[MAX_CONNECTIONS];
};

// Returns NULL if there is no room.
struct connection *connection_add(struct connections *all, int socket);
void connection_remove(struct connections *all, struct connection *connection);

// The request is all there, and the server is at work on it.
void connection_is_served(struct connections *all, struct connection *connection);
// The reply is ready for the client to read.
void connection_is_answered(struct connections *all, struct connection *connection);

// Cuts off those that are overdue, which is sooner while half the entries are taken. Call it about
// once a second.
void connections_expire(struct connections *all);
