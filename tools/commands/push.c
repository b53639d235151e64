// heaptally push: sends heaps to a profile store.
#include "tools/agent/push/pusher.h"
#include "tools/base/interrupt.h"
#include "tools/base/message.h"
#include "tools/commands/loading.h"

#include <signal.h>

static struct push_settings settings = PUSH_DEFAULTS;
static bool once;

static bool follows(const struct follower *follower, pid_t only) {
    ARRAY_EACH (member, follower->members)
        if (!only || (*member)->pid == only)
            return true;
    return false;
}

static bool push_operand(struct pusher *pusher, const char *operand) {
    struct failure failure;
    struct follow_target target;
    check_or_die(follow_target_for(operand, &target, &failure), &failure);
    if (target.dump)
        return pusher_send_file(pusher, load_profile_or_die(operand, &(struct load_options){0}),
                                input_name(operand));
    struct follower follower;
    check_or_die(pusher_keep_state(pusher, &failure), &failure);
    check_or_die(follower_start(&follower, &target, &failure), &failure);
    pid_t only = settings.all ? 0 : target.root;
    if (once && !follows(&follower, only))
        die(only ? "that process is not profiled itself; give the pid of one that is, or use --all"
                 : "there is no profiled process or ledger file to push");
    if (!follower.members.count)
        say("%s: waiting for a profiled process", input_name(operand));
    bool ok = once ? pusher_send_once(pusher, &follower, only)
                   : pusher_follow(pusher, &follower, interrupt_catch_or_die());
    follower_end(&follower);
    return ok;
}

static int run_push(__attribute__((unused)) int count, char **operands) {
    struct failure failure;
    struct pusher *pusher = result_or_die(pusher_new(&settings, &failure), &failure);
    signal(SIGPIPE, SIG_IGN); // a closed stderr is no reason to stop
    bool ok = push_operand(pusher, operands[0]);
    pusher_free(pusher);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag FLAGS[] = {
    {"to", &FLAG_TEXT, &settings.url, "URL", .help = "the store's address (required)"},
    PUSH_FLAGS(&settings, ""),
    PROFILES_FLAG(&settings.kinds),
    {"all", &FLAG_ALL, &settings.all,
     .help = "count inherited memory once, and with --once take the descendants too; with no "
             "operand, follow every profiled process"},
    {"once", &FLAG_SWITCH, &once, .help = "push once, and exit with 0 if the store took it"},
    {"from-now", &FLAG_SWITCH, &settings.from_now,
     .help = "leave out of a first push what was allocated before it"},
    {"state", &FLAG_DIRECTORY, &settings.state_folder, "DIR",
     .help = "record here what has been pushed (default: ~/.local/state/heaptally)"},
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally push 1234 --to http://localhost:4040 --service api --version 1.4",
     "Push a process and its workers."},
    {"heaptally push /run/ledgers --to http://localhost:4040 --service api",
     "Follow restarts too, through HEAPTALLY_LEDGER."},
    {"heaptally push heap.pb.gz --once --to http://localhost:4040 --service api", "Send one dump."},
    {0},
};

const struct command PUSH_COMMAND = {
    .name = "push",
    .summary = "send heaps to Pyroscope or Cloud Profiler",
    .operands = "PID|DIR|FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "About once a minute, sends what is live and what was allocated since the last push. It "
        "follows a process and its workers, or every process with a ledger file in a directory, "
        "and sends the last heap of one that was killed. A dump is sent once, as it is. With "
        "--profiles, each push is followed by ten seconds of one of those kinds, in turn.\n\n"
        "Credentials come from files or, for Pyroscope, from PYROSCOPE_AUTH_TOKEN, "
        "PYROSCOPE_BASIC_AUTH_USER, PYROSCOPE_BASIC_AUTH_PASSWORD and PYROSCOPE_TENANT_ID.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_push,
};
