// Makes a profile of a recording, with Go's types. dump/profile/time_profile.h says what it holds.
#pragma once

#include "tools/record/recording.h"
struct profile *recording_build_profile(const struct recording *recording);
