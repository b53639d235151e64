// Notes in a dump that the process has children, so that the report of a wrapper such as g++ or
// timeout can say where the work was done. It allocates, opens a file and may change errno.
#pragma once

#include "dump/profile/profile.h"

void add_children_facts(struct profile *profile);
