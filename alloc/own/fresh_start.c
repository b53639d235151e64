#include "alloc/own/fresh_start.h"

#include "alloc/own/slots.h"
#include "dump/base/count_of.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"

#include <sys/mman.h>

// The library's variables lie between these. The linker defines the second.
static uintptr_t *variables;
extern char _end[] __attribute__((visibility("hidden")));

static struct earlier_state {
    // The sampler's tables. They are emptied and used again, and never unmapped, since a free that
    // is no visit may still be reading the address filter. Only a filter has a filter's size.
    struct table {
        void *start;
        size_t size;
        bool is_spare;
    } tables[256];
    uintptr_t variables[];
} * earlier;

static struct table *table_at(const void *start) {
    for (struct table *table = earlier->tables; table < earlier->tables + COUNT_OF(earlier->tables);
         table++)
        if (SHARED(table->start) == start)
            return table;
    return NULL;
}

static void *map_zeros(void *start, size_t size) {
    return pages_map_at(start, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0), -1);
}

// Several threads may be in this function and the next.
static void *map_table(size_t size) {
    for (size_t i = 0; i < COUNT_OF(earlier->tables); i++)
        if (earlier->tables[i].size == size &&
            __atomic_exchange_n(&earlier->tables[i].is_spare, false, __ATOMIC_ACQUIRE))
            return earlier->tables[i].start;
    void *start = map_zeros(NULL, size);
    for (struct table *table; start && (table = table_at(NULL));)
        if (__atomic_compare_exchange_n(&table->start, &(void *){NULL}, start, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            table->size = size;
            break;
        }
    return start;
}

static void forget_table(void *start) {
    struct table *table = table_at(start);
    if (table)
        SHARE(table->start, NULL);
}

// Word by word, since other threads go on reading some of them. Words that are equal are not
// written, so that pages which were never used stay out of RSS.
static void copy_variables(bool is_restoring) {
    for (size_t i = 0; (char *)&variables[i + 1] <= _end; i++) {
        uintptr_t *to = is_restoring ? &variables[i] : &earlier->variables[i];
        uintptr_t word = is_restoring ? earlier->variables[i] : variables[i];
        if (SHARED(*to) != word && (uintptr_t)&variables[i] - (uintptr_t)&kept >= sizeof kept)
            SHARE(*to, word);
    }
}

bool fresh_start_prepare(void) {
    static const struct pages_keeper KEEPER = {map_table, forget_table};
    const ElfW(Phdr) *constants = library_segment(own_module(), PT_GNU_RELRO, _DYNAMIC);
    variables = (uintptr_t *)(own_module()->l_addr + constants->p_vaddr + constants->p_memsz);
    earlier = pages_map(sizeof *earlier + ((uintptr_t)_end - (uintptr_t)variables));
    if (!earlier)
        return false;
    pages_keep_with(&KEEPER);
    copy_variables(false);
    return true;
}

void fresh_start(void) {
    if (ledger)
        pages_unmap(ledger, ledger_reserved_bytes());
    copy_variables(true);
    for (struct table *table = earlier->tables; table < earlier->tables + COUNT_OF(earlier->tables);
         table++)
        if (table->start && !table->is_spare)
            table->is_spare = map_zeros(table->start, table->size) != NULL;
}
