// Messages on stderr, and how the command ends. Data goes to stdout, never through these.
#pragma once

#include <stdbool.h>

enum exit_status { EXIT_OK = 0, EXIT_GATE = 1, EXIT_ERROR = 2 };

// Prints "heaptally: ", the text made safe for a terminal, and a newline.
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
// The same, and returns false, so that a caller can return its result.
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);
// The same, and exits with EXIT_ERROR. Word it "NAME: cause".
__attribute__((format(printf, 1, 2), noreturn)) void die(const char *format, ...);
