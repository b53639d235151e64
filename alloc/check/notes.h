// The library's side of dump/base/check_notes.h.
#pragma once

#include "dump/base/check_notes.h"

__attribute__((visibility("hidden"))) extern struct check_notes check_notes;
