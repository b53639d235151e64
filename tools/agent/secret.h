// Tokens and passwords, from files and the environment. No message ever quotes one.
#pragma once

#include <stdbool.h>

#include "tools/base/failure.h"

#define SECRET_MAX_BYTES 8192

struct secret {
    char text[SECRET_MAX_BYTES + 1]; // empty for none
};

// Both read one line, less the white space around it. A variable that is unset or a path that is
// NULL leaves the secret as it was. So does a failure.
bool secret_from_variable(struct secret *secret, const char *variable, struct failure *failure);
// A file that does not exist is called by its `option`.
bool secret_from_file(struct secret *secret, const char *path, const char *option,
                      struct failure *failure);

// Takes the same time wherever the two differ.
bool secret_equals(const struct secret *secret, const char *offered);

// Overwrites each occurrence of `secret` in `text` with asterisks.
void blot_out(char *text, const char *secret);
