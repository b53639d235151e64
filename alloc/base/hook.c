#include "alloc/base/hook.h"

#include "sampler/os/loaded_symbols.h"

// Not dlsym, which locks and allocates. The search ends at the C library, before any module that
// could be unloaded.
void hook_find_next(struct hook *hook) {
    const struct link_map *libc = libc_module();
    struct definition next = hooks_are_in_front()
                                 ? definition_from(own_module()->l_next, hook->name)
                                 : definition_in(libc, hook->name);
    while (definition_is_variable(next))
        next = definition_from(next.module->l_next, hook->name);
    hook->next_is_libcs = next.module == libc;
    __atomic_store_n(&hook->next, function_address(next), __ATOMIC_RELEASE);
}

bool hooks_are_in_front(void) {
    const struct link_map *module = _r_debug.r_map, *libc = libc_module();
    while (module != libc && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module != libc;
}
