#include "tools/launch/supervisor.h"

#include "tools/agent/push/pusher.h"
#include "tools/agent/serve/server.h"
#include "tools/base/folders.h"
#include "tools/base/message.h"
#include "tools/launch/launch.h"
#include "tools/launch/relay.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct serve_settings serving = SERVE_DEFAULTS;
static struct push_settings pushing = PUSH_DEFAULTS;

const struct flag SUPERVISOR_FLAGS[] = {
    {"serve", &FLAG_TEXT, &serving.listen.address, "ADDRESS",
     "serve the heap over HTTP, at an address such as 127.0.0.1:6060",
     .heading = "Serving, as in 'heaptally serve'"},
    SERVE_FLAGS(&serving, "serve-"),
    {"all", &FLAG_SWITCH, &serving.all,
     .help = "serve the command and its descendants as one heap; push inherited memory once",
     .given = &pushing.all},
    PROFILES_FLAG(&serving.kinds),
    {"push", &FLAG_TEXT, &pushing.url, "URL", "push the heap to the profile store at this address",
     .heading = "Pushing, as in 'heaptally push'"},
    PUSH_FLAGS(&pushing, "push-"),
    {0},
};

struct agents {
    struct listener listener;
    struct pusher *pusher;
    pid_t command;
    atomic_int status;   // the command's, or -1 while it runs
    char *ledger_folder; // if it is ours
    int stop;
};

bool supervisor_is_wanted(void) {
    if (!pushing.url && (pushing.service || pushing.version || pushing.labels.count))
        die("--service, --version and --label go with --push URL");
    if (!serving.listen.address &&
        (serving.listen.token_file || serving.listen.allows_no_token || serving.allows_rate))
        die("--serve-token-file, --no-auth and --allow-rate go with --serve ADDRESS");
    if (!pushing.url && (pushing.token_file || pushing.basic_auth_file || pushing.tenant_file))
        die("--token-file, --basic-auth-file and --tenant-file go with --push URL; to guard "
            "--serve, use --serve-token-file");
    if (serving.all && !serving.listen.address && !pushing.url)
        die("--all goes with --serve or --push; to have every process dump at exit, use --at-exit");
    if (record_kinds_has_any(serving.kinds) && !serving.listen.address && !pushing.url)
        die("--profiles goes with --serve or --push; for a file, use `heaptally record`");
    pushing.kinds = serving.kinds;
    return serving.listen.address || pushing.url;
}

// Only a ledger file can still be read when its process has ended.
static char *make_ledger_folder(void) {
    char *folder = make_scratch_folder();
    if (folder && setenv(SETTING_PREFIX "LEDGER", folder, true) == 0)
        return folder;
    free(folder);
    say("there is nowhere for ledger files, so a process's last moments will not be pushed; see "
        "--ledger");
    return NULL;
}

static void *serve(void *context) {
    const struct agents *agents = context;
    struct follow_target target = {.root = agents->command};
    struct failure failure;
    if (!server_run(&serving, &agents->listener, &target, agents->stop, &failure))
        say("%s", failure.text);
    return NULL;
}

static void *push(void *context) {
    const struct agents *agents = context;
    struct follow_target target = {.root = agents->command,
                                   .folder = agents->ledger_folder,
                                   .owns_folder = true,
                                   .root_status = &agents->status};
    struct follower follower;
    struct failure failure;
    if (follower_start(&follower, &target, &failure))
        pusher_follow(agents->pusher, &follower, agents->stop);
    else
        say("%s", failure.text);
    follower_end(&follower);
    return NULL;
}

// From here on nothing may die: the command runs whether or not it is watched.
static bool start_thread(pthread_t *thread, void *(*work)(void *), struct agents *agents) {
    int error = pthread_create(thread, NULL, work, agents);
    if (error)
        say("cannot start a thread: %s", strerror(error));
    return !error;
}

void supervise(char **argv) {
    struct launch launch;
    launch_prepare_or_die(argv, &launch);
    static struct agents agents = {.status = -1};
    if ((agents.stop = eventfd(0, EFD_CLOEXEC)) < 0)
        die("eventfd: %s", strerror(errno));
    struct failure failure;
    if (serving.listen.address)
        check_or_die(server_listen(&serving, &agents.listener, &failure), &failure);
    if (pushing.url)
        agents.pusher = result_or_die(pusher_new(&pushing, &failure), &failure);
    if (pushing.url && !launch.settings.ledger[0])
        agents.ledger_folder = make_ledger_folder();

    agents.command = relay_start_or_die(&launch);
    pthread_t server, pusher;
    bool serves = serving.listen.address && start_thread(&server, serve, &agents);
    bool pushes = pushing.url && start_thread(&pusher, push, &agents);
    agents.status = relay_until_exit(agents.command);

    eventfd_write(agents.stop, 1);
    if (serves)
        pthread_join(server, NULL);
    if (pushes)
        pthread_join(pusher, NULL);
    if (agents.ledger_folder)
        remove_folder(agents.ledger_folder);
    relay_exit(agents.status);
}
