// alloc/base/allocator.h, for the jemalloc that is linked in.
#include "alloc/base/allocator.h"

#include "alloc/hooks/mapping_hooks.h"
#include "alloc/jemalloc/calls.h"
#include "alloc/jemalloc/give_back.h"
#include "alloc/jemalloc/handle.h"
#include "alloc/jemalloc/statistics.h"
#include "alloc/libc_redirect.h"
#include "sampler/ledger/ledger.h"

_Thread_local size_t size_of_jemallocs_call;

void allocator_init(void) {
    give_back_init();
}

void allocator_redirect_libc(bool is_our_malloc) {
    redirect_libc(is_our_malloc);
}

void allocator_publish(void) {
    ledger_publish_address(LEDGER_ADDRESS_JEMALLOC, &jemalloc_handle);
}

void allocator_start(void) {
    nallocx(1, 0);
}

bool allocator_is_mapping(size_t size, uintptr_t caller) {
    (void)caller; // which may be a wrapper of the program's
    bool is_jemallocs = size && size == size_of_jemallocs_call;
    if (is_jemallocs)
        size_of_jemallocs_call = 0;
    return is_jemallocs;
}

bool allocator_ask_counters(struct jemalloc_counters *counters) {
    return jemalloc_ask_counters(counters);
}

bool allocator_awaits_attach(void) {
    return false;
}
