// alloc/base/allocator.h, for the malloc that the program would have had.
#include "alloc/base/allocator.h"

#include "alloc/base/hook.h"
#include "alloc/libc_redirect.h"
#include "alloc/own/slots.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"

// The module of the next malloc. NULL if it is the C library, which has no other entry points, and
// whose calls of mmap reach no hook.
static const struct link_map *allocator_module(void) {
    static const struct link_map *_Atomic module;
    if (!module)
        module = definition_from(own_module()->l_next, "malloc").module;
    return module == libc_module() ? NULL : module;
}

void allocator_init(void) {
    if (allocator_module())
        slots_take_over(allocator_module());
}

// Each of ours is a hook, so it is entered only where that changes nothing for the program.
void allocator_redirect_libc(bool is_our_malloc) {
    (void)is_our_malloc;
    redirect_libc(false);
}

void allocator_publish(void) {
    ledger_set_flag(LEDGER_OWN_MALLOC);
}

void allocator_start(void) {}

bool allocator_is_mapping(size_t size, uintptr_t caller) {
    (void)size;
    return allocator_module() && library_segment(allocator_module(), PT_LOAD, (void *)caller);
}

bool allocator_ask_counters(struct jemalloc_counters *counters) {
    (void)counters;
    return false;
}

bool allocator_awaits_attach(void) {
    return !hooks_are_in_front();
}
