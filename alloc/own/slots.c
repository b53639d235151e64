#include "alloc/own/slots.h"

#include "alloc/own/counted.h"
#include "dump/base/count_of.h"
#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"

union attachment_pages kept = {
    {.magic = ATTACHMENT_MAGIC, .own_address = (uintptr_t)&kept, .version = ATTACHMENT_VERSION}};

void *call_slot(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                unsigned number) {
    const struct entry_slot *slot = &kept.attachment.slots[number];
    struct entry_call call = {(entry_function *)slot->function, {first, second, third, fourth}};
    return call_counted(&call, slot->shape, CALLER_REGISTERS());
}

static void *thunk_for(const void *function) {
    for (size_t i = 0; i < kept.attachment.slot_count; i++)
        if (kept.attachment.slots[i].function == (uintptr_t)function)
            return (void *)&slot_thunks[i * SLOT_THUNK_BYTES];
    return NULL;
}

// An import that is bound lazily is left to find the thunk in the allocator's symbol table.
static void *choose(const char *name, void *bound, void *unused) {
    (void)name, (void)unused;
    void *thunk = thunk_for(bound);
    return thunk ? thunk : bound;
}

void slots_take_over(const struct link_map *allocator) {
    struct attachment *table = &kept.attachment;
    for (size_t i = 0; i < COUNT_OF(ALLOCATOR_ENTRIES) && table->slot_count < MOST_SLOTS; i++) {
        struct definition found = program_definition(ALLOCATOR_ENTRIES[i].name);
        if (found.module != allocator || ELF64_ST_TYPE(found.symbol->st_info) != STT_FUNC)
            continue;
        void *function = definition_address(found);
        if (!thunk_for(function))
            table->slots[table->slot_count++] = (struct entry_slot){
                .function = (uintptr_t)function, .shape = ALLOCATOR_ENTRIES[i].shape};
        library_move_symbol(allocator, found.symbol, thunk_for(function));
    }
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (table->slot_count && module != allocator && module != own_module())
            library_rebind_imports(module, choose, NULL);
}
