// The four kinds of recording. docs/time.md describes them.
#pragma once

#include "tools/cli/command.h"

enum record_kind { RECORD_CPU, RECORD_WALL, RECORD_THREADS, RECORD_CONTENTION, RECORD_KIND_COUNT };

// In that order, and then NULL.
extern const char *const RECORD_KIND_NAMES[];

// Not 100, so that samples do not keep step with a program that does something every 10 ms.
#define DEFAULT_FREQUENCY 99
// Each sample copies a stack, so beyond this the program would do little else.
#define HIGHEST_FREQUENCY 10000

struct record_kinds {
    bool has[RECORD_KIND_COUNT];
};

bool record_kinds_has_any(struct record_kinds kinds);

extern const struct flag_kind FLAG_RECORD_KINDS; // struct record_kinds, from a list with commas

// clang-format off
#define PROFILES_FLAG(kinds)                                                                       \
    {"profiles", &FLAG_RECORD_KINDS, kinds, "LIST",                                                \
     "kinds beside the heap: any of cpu,wall,threads,contention, or all",                          \
     .choices = RECORD_KIND_NAMES}
// clang-format on
