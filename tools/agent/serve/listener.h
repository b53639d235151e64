// The socket that `serve` listens on, and who may use it.
#pragma once

#include "tools/agent/secret.h"
#include "tools/base/failure.h"

#include <netdb.h>

struct listen_settings {
    const char *address; // HOST:PORT, [IPV6]:PORT, :PORT for every interface, or a bare port
    const char *token_file;
    bool allows_no_token; // beyond loopback
};

struct listener {
    int socket;
    bool is_loopback;
    struct secret token;
    char host[NI_MAXHOST]; // as the user wrote it
    char url[NI_MAXHOST + 32];
};

// Refuses to go beyond loopback unguarded.
bool listener_open(struct listener *listener, const struct listen_settings *settings,
                   struct failure *failure);

// Whether a request's Host header, which may be NULL, is welcome. A web page can point a name of
// its own at 127.0.0.1 and so read from a server there; its requests then carry that name.
bool listener_accepts_host(const struct listener *listener, const char *header);
