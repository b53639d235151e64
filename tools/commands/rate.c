// heaptally rate: shows or changes a running process's sampling rate.
#include "dump/base/settings.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/cli/command.h"
#include "tools/proc/pid.h"
#include "tools/proc/rate_control.h"

#include <inttypes.h>

static void show_rate(pid_t pid) {
    struct failure failure;
    struct ledger_header header;
    if (!process_header_of(pid, &header, &failure))
        die("%s", failure.text);
    printf("%" PRIu64 "\n", ledger_current_rate(&header));
}

static void change_rate(pid_t pid, const char *text) {
    struct failure failure;
    uint64_t rate, previous;
    if (!parse_size(text, &rate) || rate > RATE_MAX)
        die("'%s' is not a rate; expected a size of at most 4 GiB, such as 64K", text);
    if (!rate_set(pid, rate, &previous, &failure))
        die("%s", failure.text);
    say("process %d: the rate was %s, and is now %s", pid, human_bytes((double)previous).text,
        human_bytes((double)rate).text);
}

static int run_rate(int count, char **operands) {
    pid_t pid;
    if (!parse_pid(operands[0], &pid))
        die("'%s' is not a process id", operands[0]);
    if (count == 1)
        show_rate(pid);
    else
        change_rate(pid, operands[1]);
    return EXIT_OK;
}

static const struct example EXAMPLES[] = {
    {"heaptally rate 1234", "Print the rate that is in force, in bytes."},
    {"heaptally rate 1234 64K", "Sample eight times as often as by default."},
    {"heaptally rate 1234 0", "Stop sampling."},
    {0},
};

const struct command RATE_COMMAND = {
    .name = "rate",
    .summary = "show or change a running process's sampling rate",
    .operands = "PID [BYTES]",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "BYTES is the mean distance between samples: 1 records every allocation, and 0 none. Each "
        "thread follows within 1 MiB of its own allocation, and nothing recorded so far is lost. "
        "For a change that undoes itself, see `heaptally dump --seconds`.",
    .flags = (const struct flag[]){{0}},
    .examples = EXAMPLES,
    .run = run_rate,
};
