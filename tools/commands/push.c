// heaptally push: sends heaps to a profile store.
#include "tools/agent/pusher.h"
#include "tools/cli/interrupt.h"
#include "tools/input/ledger_file.h"
#include "tools/input/load.h"
#include "tools/output/message.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

static struct push_settings settings = PUSH_DEFAULTS;
static bool once;

// A pipe is not looked into, since that would use up its start.
static bool is_dump(const char *operand) {
    struct stat status;
    uint64_t pid;
    if (strcmp(operand, "-") == 0)
        return true;
    if (parse_count(operand, &pid) || stat(operand, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    char start[sizeof LEDGER_MAGIC];
    FILE *file = S_ISREG(status.st_mode) ? fopen(operand, "re") : NULL;
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return !is_ledger_file(start, size);
}

static bool push_processes(struct pusher *pusher, const char *operand) {
    struct follow_target target;
    if (!follow_target_for(operand, &target) || !pusher_keep_state(pusher))
        return false;
    target.since_fork = true;
    struct follower follower;
    bool ok = follower_start(&follower, &target);
    if (ok && !once && !follower.members.count)
        say("%s: waiting for a profiled process", operand);
    if (ok)
        ok = once ? pusher_send_once(pusher, &follower, target.root)
                  : pusher_follow(pusher, &follower, interrupt_catch_or_die());
    follower_end(&follower);
    return ok;
}

static int run(__attribute__((unused)) int count, char **operands) {
    struct pusher *pusher = pusher_new(&settings);
    if (!pusher)
        return EXIT_ERROR;
    signal(SIGPIPE, SIG_IGN); // a closed stderr is no reason to stop
    const char *operand = operands[0];
    bool ok =
        is_dump(operand)
            ? pusher_send_file(pusher, load_profile_or_die(operand, &(struct load_options){0}),
                               input_name(operand))
            : push_processes(pusher, operand);
    pusher_free(pusher);
    return ok ? EXIT_OK : EXIT_ERROR;
}

const struct command PUSH_COMMAND = {
    .name = "push",
    .summary = "send heaps to Pyroscope or Cloud Profiler",
    .operands = "PID|DIR|FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "About once a minute, sends what is live and what was allocated since the last push. It "
        "follows a process and its workers, or every process with a ledger file in a directory, "
        "and sends the last heap of one that was killed. A dump is sent once, as it is.\n\n"
        "Credentials come from files or, for Pyroscope, from PYROSCOPE_AUTH_TOKEN, "
        "PYROSCOPE_BASIC_AUTH_USER, PYROSCOPE_BASIC_AUTH_PASSWORD and PYROSCOPE_TENANT_ID.",
    .flags =
        (const struct flag[]){
            {"to", &FLAG_TEXT, &settings.url, "URL", .help = "the store's address (required)"},
            PUSH_FLAGS(&settings, ""),
            {"once", &FLAG_SWITCH, &once,
             .help = "push once, and exit with 0 if the store took it"},
            {"from-now", &FLAG_SWITCH, &settings.from_now,
             .help = "leave out of a first push what was allocated before it"},
            {"state", &FLAG_DIRECTORY, &settings.state_folder, "DIR",
             .help = "record here what has been pushed (default: ~/.local/state/heaptally)"},
            {0},
        },
    .examples =
        (const struct example[]){
            {"heaptally push 1234 --to http://localhost:4040 --service api --version 1.4",
             "Push a process and its workers."},
            {"heaptally push /run/ledgers --to http://localhost:4040 --service api",
             "Follow restarts too, through HEAPTALLY_LEDGER."},
            {"heaptally push heap.pb.gz --once --to http://localhost:4040 --service api",
             "Send one dump."},
            {0},
        },
    .run = run,
};
