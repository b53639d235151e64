// Why something failed, for code that must not print or exit.
#pragma once

#include <stdbool.h>

struct failure {
    char text[4608]; // one line; it may quote untrusted text, so show it with say or die
};

// Words the failure. Returns false, so that a caller can return its result.
__attribute__((format(printf, 2, 3))) bool fail(struct failure *failure, const char *format, ...);
