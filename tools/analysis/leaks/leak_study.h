// What a study keeps of its dumps: leak_study.c fills it, and leak_report.c judges it.
#pragma once

#include "tools/analysis/leaks/leak_evidence.h"

// The dumps that share a run id, or all those that have none.
struct study_process {
    profile_text run;
    uint32_t first_dump, last_dump;
    bool has_births, has_allocated, misses_allocations, is_ending; // as in a history
    // A mapping's pages become resident at any time after its birth. So births can show a leak of
    // them, but cannot rule one out.
    bool grows_in_place;
    bool was_attached;
    double rate_bytes, latest_birth_ns; // like the flags, these are of the last dump
    ARRAY(struct study_birth) births;
};

// All that one dump has of a process that was attached to.
struct whole_heap {
    struct level level;
    double growth_bytes; // of its anonymous memory since the attach; NAN if that is not known
};

// One process at one moment: a profile or, of a service's profile, one member.
struct study_dump {
    uint32_t source; // the number of the profile
    uint32_t process;
    int64_t time_ns; // the uptime where there are birth times, and otherwise since 1970
    struct whole_heap heap;
};

// Stacks with nothing live are many and need no verdict, so those of a row share one record.
#define STACK_DEAD 0

struct study_key {
    profile_text row; // among the study's names
    uint32_t process;
    uint64_t stack; // a hash
};

struct study_birth {
    struct study_key key;
    struct birth birth;
};

struct study_level {
    struct study_key key;
    uint32_t dump;
    struct level level; // without its time
};

struct leak_study {
    const char *type; // NULL for the live heap
    struct string_table names;
    ARRAY(struct study_process) processes;
    ARRAY(struct study_dump) dumps;
    ARRAY(uint32_t) sources; // for each profile, the first of its entries in `dumps`
    bool has_service;        // some profile is of several processes
    ARRAY(struct study_level) levels;
    struct leak_report report;
};

// For qsort: orders records that begin with a study_key, by row, then process, then stack.
int study_key_order(const void *left, const void *right);
void level_add(struct level *sum, const struct level *part);

// leak_turnover.c. There is a heap for each of the history's levels.
bool grows_beyond_turnover(const struct history *history, const struct whole_heap *heaps);
