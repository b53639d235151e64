#include "dump/self/children.h"

#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Only those of the first thread, which is the one that forks in nearly every wrapper and server.
static unsigned count_running_children(void) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/children", getpid());
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    unsigned count = 0;
    for (ssize_t size; (size = read(file, text, sizeof text)) > 0;)
        while (size--)
            count += text[size] == ' '; // one follows each pid
    close(file);
    return count;
}

void add_children_facts(struct profile *profile) {
    unsigned running = count_running_children();
    if (running)
        profile_add_fact(profile, "#" FACT_CHILDREN_RUNNING, "%u", running);
    struct rusage ended;
    if (syscall(SYS_getrusage, RUSAGE_CHILDREN, &ended) == 0 && ended.ru_maxrss > 0)
        profile_add_fact(profile, "#" FACT_CHILDREN_RSS, "%" PRIu64,
                         (uint64_t)ended.ru_maxrss * KIB);
}
