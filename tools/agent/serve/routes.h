// What `serve` answers at each path.
#pragma once

#include "tools/agent/serve/http.h"
#include "tools/agent/serve/reading.h"
#include "tools/agent/serve/standing_recording.h"

#include <stdatomic.h>
#include <stdio.h>

struct scan_progress {
    atomic_bool is_running;
    pthread_mutex_t lock; // guards the line
    char line[80];
};

struct served {
    struct feed feed;
    uint64_t interval_ns;
    uint64_t instance; // random, so that no ETag of an earlier server matches
    bool allows_rate;
    struct record_kinds kinds;
    struct standing_recording *contention; // if that kind is on
    atomic_int open_windows;
    struct scan_progress scan;
};

typedef void route(struct served *served, const struct http_request *request,
                   struct http_reply *reply);

// pprof_routes.c
route route_index, route_heap, route_allocs, route_symbol;
// metrics.c
route route_metrics;
// scan_route.c
route route_scan;
// time_routes.c
route route_time;
bool is_time_path(const char *path);
void print_time_links(const struct served *served, FILE *out); // for the index

// An http_handler for a `struct served`.
void route_request(void *served, const struct http_request *request, struct http_reply *reply);

bool is_from_another_site(const struct http_request *request);
bool is_parameter_on(const struct http_request *request, const char *name);

// Reads ?seconds=, if there is one, and refuses ?debug=. On false the reply says why.
bool requested_seconds(const struct http_request *request, uint64_t *seconds,
                       struct http_reply *reply);
// Only so many requests may wait out their seconds at once. On false the reply says so.
bool admit_window(struct served *served, struct http_reply *reply);
void dismiss_window(struct served *served);

// The pid in ?pid=, or 0 if there is none. On false the reply says why.
bool requested_pid(const struct http_request *request, pid_t *pid, struct http_reply *reply);
// Reads the process that ?pid= names, as feed_read does. On NULL the reply says why.
struct profile *read_requested(struct served *served, const struct http_request *request,
                               enum reading_use use, struct http_reply *reply);

// Starts a good reply, whose body the caller prints and then closes with close_memory_stream.
FILE *reply_open(struct http_reply *reply, const char *type);

// ?seconds=N: waits, and works out what has changed meanwhile in a process or a whole service.
// Samples at `rate` meanwhile, unless that is 0. It enters and leaves the feed itself. On NULL the
// reply says why.
struct profile *watch_window(struct served *served, const struct http_request *request,
                             uint64_t seconds, uint64_t rate, struct http_reply *reply);
