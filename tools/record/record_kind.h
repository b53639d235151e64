// The four kinds of recording. docs/time.md describes them.
#pragma once

enum record_kind { RECORD_CPU, RECORD_WALL, RECORD_THREADS, RECORD_CONTENTION, RECORD_KIND_COUNT };

// In that order, and then NULL.
extern const char *const RECORD_KIND_NAMES[];

// Not 100, so that samples do not keep step with a program that does something every 10 ms.
#define DEFAULT_FREQUENCY 99
// The kernel's timer for these events fires at most every 10 microseconds, and each sample copies a
// stack.
#define HIGHEST_FREQUENCY 10000
