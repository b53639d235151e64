// Decides which root holds each object that can be reached at all.
#pragma once

#include "tools/scan/graph.h"

// A root, and the classes of the objects on the way from it. Paths are numbered from 1.
struct path {
    uint32_t root;   // in the graph's root_names
    uint32_t parent; // the same path without its last class, or 0
    uint16_t class;  // in the graph's class_names; 0 if the path is only a root
    uint16_t length;
};

enum { PATH_LENGTH_MAX = 4 }; // classes: enough to find the container, and short enough to read

struct ownership {
    ARRAY(struct path) paths;
};

// Sets `path` and `other_root` in the graph's nodes, and flags on its edges.
void ownership_find(struct ownership *ownership, struct graph *graph);
// Much quicker, and it only tells what can be reached: all of that gets a path with no name.
void ownership_reach(struct ownership *ownership, struct graph *graph);
void ownership_end(struct ownership *ownership);
