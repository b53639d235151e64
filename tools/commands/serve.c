// heaptally serve: answers over HTTP as a Go service does.
#include "tools/agent/server.h"
#include "tools/cli/interrupt.h"
#include "tools/output/message.h"

#include <signal.h>

#define DEFAULT_ADDRESS "127.0.0.1:6060"

static struct serve_settings settings = SERVE_DEFAULTS;

static int run(__attribute__((unused)) int count, char **operands) {
    struct follow_target target;
    if (!follow_target_for(operands[0], &target))
        return EXIT_ERROR;
    if (!settings.listen.address)
        settings.listen.address = DEFAULT_ADDRESS;
    static struct listener listener;
    server_listen_or_die(&settings, &listener);
    signal(SIGPIPE, SIG_IGN); // a closed stderr is no reason to stop
    return server_run(&settings, &listener, &target, interrupt_catch_or_die()) ? EXIT_OK
                                                                               : EXIT_ERROR;
}

const struct command SERVE_COMMAND = {
    .name = "serve",
    .summary = "serve a heap over HTTP: Go's pprof endpoints, a live page and metrics",
    .operands = "PID|DIR|LEDGER",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Reads a process from outside, or a directory of dumps or ledger files. /debug/pprof/heap "
        "and /debug/pprof/allocs are for pprof, Parca and Alloy; ?seconds=N gives what changed in "
        "that time. / is the report page, live, and /metrics is for Prometheus.\n\n"
        "Heap profiles are private, so an address beyond loopback needs --token-file or --no-auth.",
    .flags =
        (const struct flag[]){
            {"listen", &FLAG_TEXT, &settings.listen.address, "ADDRESS",
             "where to listen (default: " DEFAULT_ADDRESS ")", .letter = 'l'},
            SERVE_FLAGS(&settings, ""),
            {0},
        },
    .examples =
        (const struct example[]){
            {"heaptally serve 1234", "Serve a running process on this machine only."},
            {"heaptally serve dumps/", "Browse a directory of dumps as it fills."},
            {"heaptally serve 1234 --listen :6060 --token-file token", "Let a scraper in."},
            {0},
        },
    .run = run,
};
