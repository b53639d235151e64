#include "tools/agent/serve/connections.h"

#include "tools/agent/schedule.h"

#include <sys/socket.h>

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

struct connection *connection_add(struct connections *all, int socket) {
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

void connection_remove(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    connection->waiting_since_ns = 0;
    pthread_mutex_unlock(&all->lock);
}

void connection_is_served(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    connection->deadline_ns = UINT64_MAX;
    pthread_mutex_unlock(&all->lock);
}

void connection_is_answered(struct connections *all, struct connection *connection) {
    pthread_mutex_lock(&all->lock);
    wait_for_client_locked(connection, REPLY_NS);
    pthread_mutex_unlock(&all->lock);
}

void connections_expire(struct connections *all) {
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
