// `serve`, and `run --serve`: their flags, and the loop that keeps the history.
#pragma once

#include "tools/agent/follower.h"
#include "tools/agent/serve/listener.h"
#include "tools/base/failure.h"
#include "tools/cli/command.h"
#include "tools/record/record_kind.h"

struct serve_settings {
    struct listen_settings listen;
    uint64_t interval_ns, history_limit;
    struct record_kinds kinds;
    bool allows_rate;
    bool all; // the processes are served as one heap
};

#define SERVE_DEFAULTS \
    { .interval_ns = 60 * NS_PER_SECOND, .history_limit = 30 }

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are initializers
// `prefix` goes before the names that `run` has another use for.
#define SERVE_FLAGS(settings, prefix)                                                              \
    {prefix "token-file", &FLAG_FILE, &(settings)->listen.token_file, "FILE",                      \
     .help = "answer only clients that send the token in this file"},                              \
    {"no-auth", &FLAG_SWITCH, &(settings)->listen.allows_no_token,                                 \
     .help = "listen beyond loopback without a token"},                                            \
    {"allow-rate", &FLAG_SWITCH, &(settings)->allows_rate,                                         \
     .help = "let clients change the rate with ?seconds=N&rate=BYTES, and scan the heap"},         \
    {prefix "interval", &FLAG_DURATION, &(settings)->interval_ns, "TIME",                          \
     .help = "take a snapshot for the page this often (default: 1m)"},                             \
    {"history", &FLAG_COUNT, &(settings)->history_limit, "COUNT",                                  \
     .help = "keep this many snapshots, thinned out over the whole time (default: 30)"}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// Checks the settings, and takes the address.
bool server_listen(const struct serve_settings *settings, struct listener *listener,
                   struct failure *failure);

// Serves until the processes have ended or `stop` is readable.
bool server_run(const struct serve_settings *settings, const struct listener *listener,
                const struct follow_target *target, int stop, struct failure *failure);
