// An attach that ends by itself: when it is told to, or when this command ends, however it does.
#pragma once

#include "tools/attach/worker.h"

struct visit {
    pid_t keeper; // the child that attaches, waits and detaches
    int socket;
};

// Attaches to a process and its descendants, and says which could not be reached. It fails if none
// is profiled afterwards. Those that already were stay so.
bool visit_start(struct visit *visit, pid_t root, const struct attach_options *options,
                 struct failure *failure);

// Returns once they have been detached.
void visit_finish(struct visit *visit);
