// Says which thread waits for which, and finds the deadlocks among them.
#pragma once

#include "tools/record/subject.h"

// Adds a FACT_WAIT for each of the subject's threads that was found waiting for another.
void wait_graph_add_facts(const struct subject *subject, struct profile *profile);
