// Reads the HEAPTALLY_ variables. It may be called inside malloc: it does not allocate or lock.
#pragma once

#include "dump/base/settings.h"

// A bad value or an unknown name gets one line on stderr, and the default stands.
void settings_from_environment(struct settings *settings);
