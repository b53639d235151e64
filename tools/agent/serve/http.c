#include "tools/agent/serve/http.h"

#include "dump/profile/array.h"
#include "tools/agent/schedule.h"
#include "tools/base/memory.h"

#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

// Connections are timed here, so that slow clients cannot hold the server. libmicrohttpd's own
// timeout starts again with every byte, so it does not stop one that trickles.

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

#define REQUEST_NS (10 * NS_PER_SECOND)
#define REPLY_NS (60 * NS_PER_SECOND)
// What a client gets for either while others may be waiting for its place. A prompt one needs a
// small part of that, even on a busy machine.
#define CROWDED_NS (2 * NS_PER_SECOND)

// The connection's thread then sees the end of its input, and closes the socket.
static void cut_off_locked(struct connection *connection) {
    shutdown(connection->socket, SHUT_RDWR);
    connection->deadline_ns = UINT64_MAX;
}

static void wait_for_client_locked(struct connection *connection, uint64_t patience_ns) {
    connection->waiting_since_ns = steady_ns();
    connection->deadline_ns = connection->waiting_since_ns + patience_ns;
}

// Returns NULL if there is no room.
static struct connection *connection_add(struct connections *all, int socket) {
    struct connection *unused = NULL;
    pthread_mutex_lock(&all->lock);
    for (struct connection *each = all->open; !unused && each < all->open + MAX_CONNECTIONS; each++)
        if (!each->waiting_since_ns)
            unused = each;
    if (unused) {
        unused->socket = socket;
        wait_for_client_locked(unused, REQUEST_NS);
    }
    pthread_mutex_unlock(&all->lock);
    return unused;
}

static void connection_remove(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    connection->waiting_since_ns = 0;
    pthread_mutex_unlock(&all->lock);
}

// The request is all there, and the server is at work on it.
static void connection_is_served(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    connection->deadline_ns = UINT64_MAX;
    pthread_mutex_unlock(&all->lock);
}

// The reply is ready for the client to read.
static void connection_is_answered(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    wait_for_client_locked(connection, REPLY_NS);
    pthread_mutex_unlock(&all->lock);
}

// Cuts off those that are overdue, which is sooner while half the entries are taken. Call it about
// once a second.
static void connections_expire(struct connections *all) {
    pthread_mutex_lock(&all->lock);
    uint64_t now_ns = steady_ns();
    size_t used = 0;
    for (const struct connection *each = all->open; each < all->open + MAX_CONNECTIONS; each++)
        used += each->waiting_since_ns != 0;
    for (struct connection *each = all->open; each < all->open + MAX_CONNECTIONS; each++) {
        bool is_in_the_way =
            used >= MAX_CONNECTIONS / 2 && now_ns - each->waiting_since_ns > CROWDED_NS;
        if (each->waiting_since_ns && each->deadline_ns != UINT64_MAX &&
            (each->deadline_ns < now_ns || is_in_the_way))
            cut_off_locked(each);
    }
    pthread_mutex_unlock(&all->lock);
}

#define MAX_HEADER_BYTES (32 * KIB)
#define MAX_BODY_BYTES MIB

struct http_server {
    struct listener listener;
    http_handler *handler;
    void *context;
    struct connections connections;
    struct MHD_Daemon *daemon;
};

struct upload {
    ARRAY(char) bytes;
};

const char *http_header(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(const struct http_request *request, const char *name) {
    const char *value = NULL;
    if (!MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                       strlen(name), &value, NULL))
        return NULL;
    return value ? value : "";
}

static enum MHD_Result take_name(void *result, enum MHD_ValueKind kind, const char *name,
                                 const char *value) {
    (void)kind, (void)value;
    *(const char **)result = name;
    return MHD_NO;
}

const char *http_bare_query(const struct http_request *request) {
    const char *name = NULL;
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, take_name, &name);
    return name;
}

static int socket_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool http_wait(const struct http_request *request, uint64_t deadline_ns) {
    struct pollfd client = {.fd = socket_of(request->connection), .events = POLLRDHUP};
    while (steady_ns() < deadline_ns)
        if (poll(&client, 1, ms_until(deadline_ns)) > 0)
            return false;
    return true;
}

void http_fail(struct http_reply *reply, unsigned status, const char *format, ...) {
    char line[1024], *body;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    free(reply->body);
    *reply = (struct http_reply){.status = status, .type = TYPE_TEXT};
    int size = asprintf(&body, "%s\n", line);
    if (size > 0) {
        reply->body = body;
        reply->size = size;
    }
}

static void add_headers(struct MHD_Response *response, const struct http_reply *reply) {
    const char *headers[][2] = {
        {"Content-Type", reply->type},
        {"Content-Disposition", reply->attachment},
        {"Location", reply->location},
        {"ETag", *reply->etag ? reply->etag : NULL},
        {"Cache-Control", *reply->etag ? "private, no-cache" : "no-store"},
        {"X-Go-Pprof", reply->status >= MHD_HTTP_BAD_REQUEST ? "1" : NULL},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {"Connection", "close"},
        {"Allow", reply->status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (reply->status == MHD_HTTP_UNAUTHORIZED) {
        MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"heaptally\"");
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    }
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply *reply) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->size, reply->body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(reply->body);
        return MHD_NO;
    }
    add_headers(response, reply);
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

// Browsers and pprof cannot send a bearer token, so it also does as the password of any user.
static bool has_token(const struct http_request *request, const struct secret *token) {
    const char *header = http_header(request, "Authorization");
    if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return secret_equals(token, header + strlen("Bearer "));
    char *password = NULL;
    MHD_free(MHD_basic_auth_get_username_password(request->connection, &password));
    bool has = password && secret_equals(token, password);
    MHD_free(password);
    return has;
}

// Leaves the status 0 if the request may go on.
static void screen(const struct listener *listener, const struct http_request *request,
                   const char *method, struct http_reply *reply) {
    const char *length = http_header(request, "Content-Length");
    uint64_t bytes;
    if (!listener_accepts_host(listener, http_header(request, "Host")))
        http_fail(reply, MHD_HTTP_FORBIDDEN,
                  "this server is on loopback, and answers only to localhost or its address");
    else if (*listener->token.text && !has_token(request, &listener->token))
        http_fail(reply, MHD_HTTP_UNAUTHORIZED,
                  "send the token as 'Authorization: Bearer TOKEN', or as a password");
    else if (!request->is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        http_fail(reply, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
    else if (length && (!parse_count(length, &bytes) || bytes > MAX_BODY_BYTES))
        http_fail(reply, MHD_HTTP_CONTENT_TOO_LARGE, "a request's body is at most 1 MiB");
}

static enum MHD_Result take_body(struct upload *upload, const char *bytes, size_t *size) {
    char *room =
        upload->bytes.count + *size <= MAX_BODY_BYTES ? ARRAY_EXTEND(upload->bytes, *size) : NULL;
    if (!room)
        return MHD_NO;
    memcpy(room, bytes, *size);
    *size = 0;
    return MHD_YES;
}

// Called when the headers are in, then for each piece of the body, and then once more.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **upload_slot) {
    (void)version;
    struct http_server *server = context;
    struct http_request request = {
        .path = path, .is_post = strcmp(method, "POST") == 0, .connection = connection};
    struct http_reply reply = {0};
    struct upload *upload = *upload_slot;
    if (!upload) {
        screen(&server->listener, &request, method, &reply);
        if (reply.status)
            return send_reply(connection, &reply);
        *upload_slot = calloc(1, sizeof *upload);
        return MHD_YES;
    }
    if (*size)
        return take_body(upload, bytes, size);
    struct connection *entry =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!entry || !APPEND(upload->bytes))
        return MHD_NO;
    request.body = upload->bytes.items;
    connection_is_served(&server->connections, entry);
    server->handler(server->context, &request, &reply);
    connection_is_answered(&server->connections, entry);
    return send_reply(connection, &reply);
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **upload_slot,
                           enum MHD_RequestTerminationCode cause) {
    (void)context, (void)connection, (void)cause;
    struct upload *upload = *upload_slot;
    if (upload)
        free(upload->bytes.items);
    free(upload);
    *upload_slot = NULL;
}

static void on_connection(void *connections, struct MHD_Connection *connection, void **entry,
                          enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        if (!(*entry = connection_add(connections, socket_of(connection))))
            shutdown(socket_of(connection), SHUT_RDWR);
    } else if (*entry) {
        connection_remove(connections, *entry);
    }
}

struct http_server *http_start(const struct listener *listener, http_handler *handler,
                               void *context, struct failure *failure) {
    struct http_server *server = malloc(sizeof *server);
    *server = (struct http_server){.listener = *listener,
                                   .handler = handler,
                                   .context = context,
                                   .connections.lock = PTHREAD_MUTEX_INITIALIZER};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, &server->connections},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        return server;
    free(server);
    fail(failure, "the HTTP server cannot start");
    return NULL;
}

void http_expire(struct http_server *server) {
    connections_expire(&server->connections);
}

void http_stop(struct http_server *server) {
    MHD_stop_daemon(server->daemon);
    free(server);
}
