// Runs a command as a child, while its parent serves and pushes its heap. Being the parent is what
// lets a user who is not root read the command's memory under Yama.
#pragma once

#include "tools/cli/command.h"

// The flags of `run`, after those for the settings: --serve, --push, and theirs.
extern const struct flag SUPERVISOR_FLAGS[];

// Whether --serve or --push was given. It dies if only flags that depend on them were.
bool supervisor_is_wanted(void);

// Passes signals on, and ends as the command did.
__attribute__((noreturn)) void supervise(char **argv);
