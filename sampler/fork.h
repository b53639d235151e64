// The three handlers for pthread_atfork, which give a child a whole ledger of its own.
// They never allocate or call jemalloc, and leave errno alone.
#pragma once

void sampler_before_fork(void);
void sampler_after_fork_in_parent(void);
void sampler_after_fork_in_child(void);
