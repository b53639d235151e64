#include "tools/analysis/stats/members.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// With a member's run after it: present if that was attached to, with its growth since.
#define FACT_GROWTH_OF "growth.%016" PRIx64

void member_add(struct profile *service, const struct member *member) {
    profile_add_fact(
        service, "#" FACT_MEMBER,
        "%016" PRIx64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %s",
        member->run, member->pid, member->began_ns, member->uptime_ns, member->resident_bytes,
        member->rate_bytes, member->is_ending, member->program);
    char key[32];
    snprintf(key, sizeof key, "#" FACT_GROWTH_OF, member->run);
    if (member->was_attached)
        profile_add_fact(service, key, "%.0f", member->growth_bytes);
}

bool member_next(const struct profile *service, size_t *position, struct member *member) {
    const char *text = profile_next_fact(service, FACT_MEMBER, position);
    int is_ending, used = 0;
    if (!text ||
        sscanf(text,
               "%" SCNx64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %d %n",
               &member->run, &member->pid, &member->began_ns, &member->uptime_ns,
               &member->resident_bytes, &member->rate_bytes, &is_ending, &used) != 7)
        return false;
    member->is_ending = is_ending;
    member->program = text + used;
    char key[32];
    snprintf(key, sizeof key, FACT_GROWTH_OF, member->run);
    const char *growth = profile_fact(service, key);
    member->was_attached = growth;
    member->growth_bytes = growth ? strtod(growth, NULL) : NAN;
    return member->began_ns >= 0 && member->uptime_ns >= member->began_ns;
}

size_t member_count(const struct profile *service) {
    struct member member;
    size_t count = 0;
    for (size_t position = 0; member_next(service, &position, &member);)
        count++;
    return count;
}

// Both list their members oldest first, so one pass through each does.
bool members_have_stayed(const struct profile *before, const struct profile *after) {
    struct member old, candidate;
    for (size_t in_before = 0, in_after = 0; member_next(before, &in_before, &old);) {
        do {
            if (!member_next(after, &in_after, &candidate))
                return false;
        } while (candidate.run != old.run);
    }
    return true;
}

bool members_are_unchanged(const struct profile *before, const struct profile *after) {
    struct member old, now;
    size_t in_after = 0;
    for (size_t in_before = 0; member_next(before, &in_before, &old);)
        if (!member_next(after, &in_after, &now) || now.run != old.run ||
            now.uptime_ns != old.uptime_ns)
            return false;
    return !member_next(after, &in_after, &now);
}
