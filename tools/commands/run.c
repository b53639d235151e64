// heaptally run: starts a program under the profiler.
#include "tools/launch/launch.h"
#include "tools/launch/supervisor.h"

static int run_run(__attribute__((unused)) int count, char **operands) {
    if (supervisor_is_wanted())
        supervise(operands);
    struct launch launch;
    launch_prepare_or_die(operands, &launch);
    launch_exec(&launch);
}

static const struct example EXAMPLES[] = {
    {"heaptally run -- ./server --port 8080", "Dump on SIGUSR2 and at exit."},
    {"heaptally run --interval 5m --out dumps/ -- ./server", "Also dump every five minutes."},
    {"heaptally run --peak -- ./batch-job", "See what was live at the worst moment."},
    {"heaptally run --malloc own -- ./server", "Profile it on the malloc that it has without us."},
    {"heaptally run --rate 1 --at-exit -- make test", "Record every allocation of every process."},
    {"heaptally run --serve 127.0.0.1:6060 -- ./server", "Serve its heap as a Go service does."},
    {0},
};

const struct command RUN_COMMAND = {
    .name = "run",
    .summary = "run a program under the profiler",
    .operands = "-- COMMAND [ARGUMENT...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Preloads the library and becomes COMMAND, so the pid, the signals and the exit status are "
        "the command's own. The command dumps when it exits. Its children are profiled too, but "
        "dump at exit only with --at-exit.\n\n"
        "With --serve or --push it stays as the command's parent, and passes on its signals and "
        "its exit status. Each other option but --malloc sets the HEAPTALLY_ variable of the same "
        "name.",
    .flags = SUPERVISOR_FLAGS,
    .make_flags = setting_flags,
    .examples = EXAMPLES,
    .takes_command = true,
    .run = run_run,
};
