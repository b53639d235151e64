// The directory that the process started in. A relative path in a setting goes on meaning that one
// after a chdir. Nothing here allocates or locks.
#pragma once

// It may change errno.
void start_directory_init(void);

// What to put before a setting's path: that directory with a final slash, or nothing.
const char *start_directory_prefix(const char *path);
