// Tokens and passwords, from files and the environment. No message ever quotes one.
#pragma once

#include <stdbool.h>

#define SECRET_MAX_BYTES 8192

struct secret {
    char text[SECRET_MAX_BYTES + 1]; // empty for none
};

// Reads the one line of the file or, if `path` is NULL, the variable, which may be NULL or unset.
// White space around it is left out. On failure it prints why, and leaves the secret as it was.
bool secret_read(struct secret *secret, const char *path, const char *variable);

// Takes the same time wherever the two differ.
bool secret_equals(const struct secret *secret, const char *offered);

// Overwrites each occurrence of `secret` in `text` with asterisks.
void blot_out(char *text, const char *secret);
