// The HTTP server: it lets in only welcome, bounded requests, and hands each to one function, on
// a thread of its own.
#pragma once

#include "tools/agent/serve/listener.h"
#include "tools/base/failure.h"

#include <stdint.h>

#define TYPE_TEXT "text/plain; charset=utf-8"
#define TYPE_HTML "text/html; charset=utf-8"

struct http_request {
    const char *path;
    bool is_post;     // otherwise GET or HEAD
    const char *body; // up to its first NUL
    struct MHD_Connection *connection;
};

struct http_reply {
    unsigned status;
    const char *type;
    void *body; // the server frees it
    size_t size;
    const char *attachment, *location; // either may be NULL
    char etag[40];
};

typedef void http_handler(void *context, const struct http_request *request,
                          struct http_reply *reply);

struct http_server;

// Takes the listener's socket over. Returns NULL on failure.
struct http_server *http_start(const struct listener *listener, http_handler *handler,
                               void *context, struct failure *failure);
// Call it about once a second.
void http_expire(struct http_server *server);
// Cuts every client off, and waits for the handlers.
void http_stop(struct http_server *server);

// Each returns NULL for what is absent. A parameter with no value is "".
const char *http_header(const struct http_request *request, const char *name);
const char *http_parameter(const struct http_request *request, const char *name);
// The name of the first parameter, which is the whole query if that has no '=' or '&'.
const char *http_bare_query(const struct http_request *request);

// Sleeps until a moment on the steady clock. Returns false at once if the client has gone.
bool http_wait(const struct http_request *request, uint64_t deadline_ns);

// Replaces the reply with one line of text, in the form that pprof shows to its user.
__attribute__((format(printf, 3, 4))) void http_fail(struct http_reply *reply, unsigned status,
                                                     const char *format, ...);
