// The most that one input file may hold. All are far above real files; docs/internals/formats.md
// lists them.
#pragma once

#include "dump/base/units.h"

#define INPUT_MAX_BYTES (512 * MIB) // after unpacking
// A gzip file that unpacks to more than INPUT_RATIO_FREE_BYTES may grow only so many times.
#define INPUT_MAX_RATIO 200
#define INPUT_RATIO_FREE_BYTES (64 * MIB)

#define INPUT_MAX_TYPES 64
#define INPUT_MAX_SAMPLES 8000000
#define INPUT_MAX_VALUES 32000000
#define INPUT_MAX_LABELS 32000000
#define INPUT_MAX_DEPTH 65536      // frames of one stack, inlined ones included
#define INPUT_MAX_FRAMES 256000000 // of all stacks together, likewise
#define INPUT_MAX_LOCATIONS 8000000
#define INPUT_MAX_LINES 32000000
#define INPUT_MAX_FUNCTIONS 4000000
#define INPUT_MAX_MAPPINGS 1000000
#define INPUT_MAX_STRINGS 8000000
#define INPUT_MAX_COMMENTS 100000
#define INPUT_MAX_RECORD_BYTES MIB // one sample, location, function or mapping of a pprof file

// On the sum of one type's values, signs aside, so that no sum or difference can overflow.
#define INPUT_MAX_TOTAL (INT64_MAX / 2)
