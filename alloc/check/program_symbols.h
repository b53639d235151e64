// Finds a function of the program's, even one that it does not export.
#pragma once

// Returns NULL if there is none. It is for start-up: it opens a file, and may change errno.
void *program_function(const char *name);
