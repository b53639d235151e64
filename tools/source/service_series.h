// A service over time, from the dumps that its processes wrote to one directory, each at moments of
// its own. A dump that was taken as a process ended is used only if the process has no other, since
// it comes after the destructors. Nothing here prints or exits.
#pragma once

#include "tools/source/dump_catalog.h"

// The dumps to compare, for how much the service has grown.
struct service_change {
    text_list before, after;
    size_t unseen_count;   // processes with one dump, which is on both sides
    size_t newcomer_count; // processes with one dump, which is all growth
    size_t ending_count;   // processes whose dump at exit had to be used
    bool passes_over_exit; // some process's dump at exit was not used
};

// Each process's latest dump is set against its first, so a worker that has ended still shows what
// it grew by. False when memory runs out. The change needs service_change_end whatever the result.
bool service_change_of(const struct dump_catalog *catalog, struct service_change *change);
void service_change_end(struct service_change *change);

// For each moment, the latest dump of each process that was running then.
typedef ARRAY(text_list) service_moments;

// Of more than `limit`, it takes some that are evenly spaced. False when memory runs out. The
// moments need service_moments_end whatever the result.
bool service_moments_of(const struct dump_catalog *catalog, size_t limit, service_moments *moments);
void service_moments_end(service_moments *moments);
