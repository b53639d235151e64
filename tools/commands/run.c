// heaptally run: starts a program under the profiler.
#include "tools/launch/launch.h"

static int run_run(__attribute__((unused)) int count, char **operands) {
    struct launch launch;
    launch_prepare_or_die(operands, &launch);
    launch_exec(&launch);
}

static const struct example EXAMPLES[] = {
    {"heaptally run -- ./server --port 8080", "Dump on SIGUSR2 and at exit."},
    {"heaptally run --interval 5m --out dumps/ -- ./server", "Also dump every five minutes."},
    {"heaptally run --peak -- ./batch-job", "See what was live at the worst moment."},
    {"heaptally run --rate 1 --at-exit -- make test", "Record every allocation of every process."},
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
        "Each option sets the HEAPTALLY_ variable of the same name.",
    .make_flags = setting_flags,
    .examples = EXAMPLES,
    .takes_command = true,
    .run = run_run,
};
