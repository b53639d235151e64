// What the profile of a whole service (--all) says of the processes that were summed in it.
//
// Such a profile reads like that of one process: FACT_STARTED is when its oldest heap began, and
// all births and uptimes are on that clock. Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"

// Text labels on every sample, unless the program has given it one of that name itself.
#define LABEL_PID "pid"
#define LABEL_PROGRAM "program"
#define LABEL_MEMBER "member" // a number: which process, in the order of FACT_MEMBER, from 0

#define FACT_PROCESSES "processes" // how many; present only in the profile of a service
#define FACT_MEMBER "member"       // one for each
// Live bytes that processes hold in common after a fork, and that the samples count only once.
#define FACT_MEMORY_INHERITED "memory.inherited"

struct member {
    uint64_t run;
    int64_t pid;
    int64_t began_ns, uptime_ns; // its start or fork, and its dump, on the service's clock
    int64_t resident_bytes;      // 0 if that is not known
    int64_t rate_bytes;          // the coarsest that has been in force
    bool is_ending;              // its dump was taken as it ended
    bool was_attached;
    double growth_bytes; // then, as growth_since_attach gives it
    const char *program; // lasts as long as the profile
};

void member_add(struct profile *service, const struct member *member);
// Start with a `position` of 0. False after the last one, and at one that is damaged.
bool member_next(const struct profile *service, size_t *position, struct member *member);
size_t member_count(const struct profile *service);

// Whether every process of the first profile is in the second too. True unless they are services.
bool members_have_stayed(const struct profile *before, const struct profile *after);
// Whether both have the same dump of each process. Likewise true unless they are services.
bool members_are_unchanged(const struct profile *before, const struct profile *after);
