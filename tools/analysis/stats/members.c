#include "tools/analysis/stats/members.h"

#include <inttypes.h>
#include <stdio.h>

void member_add(struct profile *service, const struct member *member) {
    profile_add_fact(service, "#" FACT_MEMBER,
                     "%016" PRIx64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %s",
                     member->run, member->pid, member->began_ns, member->uptime_ns,
                     member->resident_bytes, member->is_at_exit, member->program);
}

bool member_next(const struct profile *service, size_t *position, struct member *member) {
    const char *text = profile_next_fact(service, FACT_MEMBER, position);
    int is_at_exit, used = 0;
    if (!text || sscanf(text, "%" SCNx64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %d %n",
                        &member->run, &member->pid, &member->began_ns, &member->uptime_ns,
                        &member->resident_bytes, &is_at_exit, &used) != 6)
        return false;
    member->is_at_exit = is_at_exit;
    member->program = text + used;
    return member->began_ns >= 0 && member->uptime_ns >= member->began_ns;
}
