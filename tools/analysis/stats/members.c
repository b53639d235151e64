#include "tools/analysis/stats/members.h"

#include <inttypes.h>
#include <stdio.h>

void member_add(struct profile *service, const struct member *member) {
    profile_add_fact(
        service, "#" FACT_MEMBER,
        "%016" PRIx64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %s",
        member->run, member->pid, member->began_ns, member->uptime_ns, member->resident_bytes,
        member->rate_bytes, member->is_ending, member->program);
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
