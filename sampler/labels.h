// Each thread's stack of labels. A thread's first push allocates; nothing here waits for a lock.
#pragma once

#include "sampler/ledger/labelled_sites.h"

#define THREAD_NAME_BYTES 16

// These return 0 or an errno value. Either way they need their pop.
int labels_push(const char *key, const char *value);
int labels_adopt(const char *list);
void labels_pop(void);

// The buffer that labels_flatten needs now; 0 if the thread has no labels and there is no name.
size_t labels_flat_size(bool with_thread_name);

// Makes the thread's labels a list in key order, with hidden values left out. `thread_name` may be
// NULL. It may be called inside malloc.
struct label_text labels_flatten(char *buffer, const char *thread_name);
