// Process ids as people type them.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Whether the text is a number that a process could have.
bool parse_pid(const char *text, pid_t *pid);
// The same for an argument that may also be a file. A file of that name comes first.
bool names_process(const char *argument, pid_t *pid);

// The operand that a command gets when it has --all and no other: every profiled process.
#define EVERY_PROCESS "/proc"
// For the operand of --all: whether it means running processes. `*root` is 0 for EVERY_PROCESS.
bool names_service(const char *argument, pid_t *root);
