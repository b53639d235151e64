// A plugin whose thread-local storage the loader allocates on each thread's first use.
#include "tests/hosts/hazard.h"

static _Thread_local char storage[SURE_BYTES / 16];

NAMED void *touch_storage(void) {
    storage[0]++;
    return keep(storage);
}
