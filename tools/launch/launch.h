// Starts a command under the profiler, in two steps, so that a caller can fork between them.
#pragma once

#include "dump/base/settings.h"
#include "tools/cli/command.h"
#include "tools/launch/program.h"

#include <sys/types.h>

struct launch {
    char **argv;
    char *library;            // NULL to preload nothing
    struct settings settings; // as the library will read them
    struct program program;
    bool is_found;
    bool dumps_alone_at_exit; // the command, and none of its children
    bool is_quiet;            // it is not run for its dumps, so nothing is said of them
    // If not NULL, relay_start_or_die holds the child back while the parent calls this, which may
    // die.
    void (*before_exec)(pid_t command);
};

// A flag for each HEAPTALLY_ setting. Each checks its value and puts it in the environment.
const struct flag *setting_flags(void);

// Finds the library and the program, and completes the settings. It dies of a mistake, so nothing
// has been started by then. LD_PRELOAD is not yet touched.
void launch_prepare_or_die(char **argv, struct launch *launch);

// The same for `check`, with its library.
void launch_prepare_checked_or_die(char **argv, struct launch *launch);

// The same for a command that is run to be asked about. Each of its processes leaves a dump or a
// ledger file in a scratch folder, whose path it returns.
char *launch_prepare_watched_or_die(char **argv, struct launch *launch);

// Says where dumps will go, and replaces this process. If that fails it exits as a shell does:
// with 127 if there is no such program, and otherwise with 126.
__attribute__((noreturn)) void launch_exec(const struct launch *launch);
