// heaptally serve: answers over HTTP as a Go service does.
#include "tools/agent/serve/server.h"
#include "tools/base/interrupt.h"
#include "tools/base/message.h"
#include "tools/cli/shared_flags.h"
#include "tools/commands/loading.h"

#include <signal.h>
#include <sys/stat.h>

#define DEFAULT_ADDRESS "127.0.0.1:6060"

static struct serve_settings settings = SERVE_DEFAULTS;

// Each request reads it anew.
static void check_dump_or_die(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        die("%s: a pipe cannot be served; save it to a file", input_name(path));
    profile_free(load_profile_or_die(path, &(struct load_options){0}));
}

static int run_serve(__attribute__((unused)) int count, char **operands) {
    struct follow_target target;
    struct failure failure;
    check_or_die(follow_target_for(operands[0], &target, &failure), &failure);
    if (target.dump)
        check_dump_or_die(target.dump);
    if (!settings.listen.address)
        settings.listen.address = DEFAULT_ADDRESS;
    static struct listener listener;
    check_or_die(server_listen(&settings, &listener, &failure), &failure);
    signal(SIGPIPE, SIG_IGN); // a closed stderr is no reason to stop
    check_or_die(server_run(&settings, &listener, &target, interrupt_catch_or_die(), &failure),
                 &failure);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"listen", &FLAG_TEXT, &settings.listen.address, "ADDRESS",
     "where to listen (default: " DEFAULT_ADDRESS ")", .letter = 'l'},
    ALL_FLAG(&settings.all),
    PROFILES_FLAG(&settings.kinds),
    SERVE_FLAGS(&settings, ""),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally serve 1234", "Serve a running process on this machine only."},
    {"heaptally serve --all 1234", "Serve a server and its workers as one heap."},
    {"heaptally serve dumps/", "Browse a directory of dumps as it fills."},
    {"heaptally serve 1234 --listen :6060 --token-file token", "Let a scraper in."},
    {0},
};

const struct command SERVE_COMMAND = {
    .name = "serve",
    .summary = "serve a heap over HTTP: Go's pprof endpoints, a live page and metrics",
    .operands = "PID|DIR|FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Reads a process from outside, or a dump or ledger file, or a directory of them. "
        "/debug/pprof/heap "
        "and /debug/pprof/allocs are for pprof, Parca and Alloy; ?seconds=N gives what changed in "
        "that time. / is the report page, live, and /metrics is for Prometheus. With --profiles, "
        "/debug/pprof/profile, wall, goroutine, mutex and block give recordings of time, as "
        "`heaptally record` makes them.\n\n"
        "Heap profiles are private, so an address beyond loopback needs --token-file or --no-auth.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_serve,
};
