// Messages on stderr, and how the command ends. Data goes to stdout, never through these.
#pragma once

#include <stdbool.h>

#include "tools/base/failure.h"

enum exit_status { EXIT_OK = 0, EXIT_GATE = 1, EXIT_ERROR = 2 };

// Prints "heaptally: ", the text made safe for a terminal, and a newline.
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
// The same, and exits with EXIT_ERROR. Word it "NAME: cause".
__attribute__((format(printf, 1, 2), noreturn)) void die(const char *format, ...);

// For commands: both end the command with the failure's text unless the call has succeeded.
static inline void check_or_die(bool has_succeeded, const struct failure *failure) {
    if (!has_succeeded)
        die("%s", failure->text);
}

static inline void *result_or_die(void *result, const struct failure *failure) {
    if (!result)
        die("%s", failure->text);
    return result;
}
