// ?seconds=N: waits, and works out what has changed meanwhile in a process or a whole service.
#pragma once

#include "tools/agent/serve/routes.h"

// Samples at `rate` meanwhile, unless that is 0. It enters and leaves the feed itself. On NULL the
// reply says why.
struct profile *watch_window(struct served *served, const struct http_request *request,
                             uint64_t seconds, uint64_t rate, struct http_reply *reply);
