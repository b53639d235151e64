#include "tools/agent/serve/listener.h"

#include "dump/base/units.h"
#include "tools/agent/loopback.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool split_address(const char *address, char host[NI_MAXHOST], char port[NI_MAXSERV]) {
    if (strncasecmp(address, "http://", strlen("http://")) == 0)
        address += strlen("http://");
    const char *colon = strrchr(address, ':');
    uint64_t number;
    if (!parse_count(colon ? colon + 1 : address, &number) || number > UINT16_MAX)
        return false;
    snprintf(port, NI_MAXSERV, "%u", (unsigned)number);
    if (!colon) {
        snprintf(host, NI_MAXHOST, "127.0.0.1");
        return true;
    }
    if (colon == address)
        snprintf(host, NI_MAXHOST, "0.0.0.0");
    else
        snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address), address);
    return host[0] == '[' ? colon[-1] == ']' : !strchr(host, ':');
}

static struct addrinfo *resolve(const char *host, const char *port, struct failure *failure) {
    char bare[NI_MAXHOST];
    bool has_brackets = host[0] == '[';
    snprintf(bare, sizeof bare, "%.*s", (int)strlen(host) - 2 * has_brackets, host + has_brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int error = getaddrinfo(bare, port, &hints, &found);
    if (!error)
        return found;
    fail(failure, "cannot listen on %s: %s", host, gai_strerror(error));
    return NULL;
}

static bool bind_to(struct listener *listener, const struct addrinfo *found, char port[NI_MAXSERV],
                    struct failure *failure) {
    int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    listener->socket = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener->socket < 0 ||
        setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener->socket, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(listener->socket, SOMAXCONN) != 0 ||
        getsockname(listener->socket, (struct sockaddr *)&bound, &size) != 0) {
        fail(failure, "cannot listen on %s:%s: %s", listener->host, port, strerror(errno));
        if (listener->socket >= 0)
            close(listener->socket);
        return false;
    }
    getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, NI_MAXSERV, NI_NUMERICSERV);
    snprintf(listener->url, sizeof listener->url, "http://%s:%.5s", listener->host, port);
    return true;
}

bool listener_open(struct listener *listener, const struct listen_settings *settings,
                   struct failure *failure) {
    *listener = (struct listener){0};
    char port[NI_MAXSERV];
    if (!split_address(settings->address, listener->host, port))
        return fail(failure,
                    "cannot listen on '%s': expected an address such as 127.0.0.1:6060 or "
                    "[::1]:6060",
                    settings->address);
    struct addrinfo *found;
    if (!secret_from_file(&listener->token, settings->token_file, "the server's token file",
                          failure) ||
        !(found = resolve(listener->host, port, failure)))
        return false;
    listener->is_loopback = address_is_loopback(found->ai_addr);
    bool ok = listener->is_loopback || settings->token_file || settings->allows_no_token
                  ? bind_to(listener, found, port, failure)
                  : fail(failure,
                         "%s can be reached from other machines, and heap profiles are private: "
                         "give a token file (see --help), or --no-auth to go without",
                         settings->address);
    freeaddrinfo(found);
    return ok;
}

bool listener_accepts_host(const struct listener *listener, const char *header) {
    if (!listener->is_loopback || !header)
        return true;
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%s", header);
    // Any port will do, since a tunnel has its own.
    char *colon = strrchr(host, ':');
    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';
    return host_is_loopback(host) || strcasecmp(host, listener->host) == 0;
}
