// Watches the memory limit of a cgroup, version 1 or 2. It allocates and reads files.
// Only one thread at a time may call it.
#pragma once

#include "dump/base/settings.h"

// True when usage has reached the mark, and again half-way and three quarters of the way from there
// to the limit. It starts over only when usage has stayed clear of the mark, or halved. A forked
// child inherits that state, or a server that forks for each request would dump for each one.
bool near_limit_is_due(const struct settings *settings);
