#include "sampler/ledger/chains.h"

#include "sampler/os/pages.h"

static void link_in(struct chains *chains, struct ledger_link *record) {
    ledger_ref *head = chains_head(chains, record->hash);
    SHARE(record->next, *head);
    *head = ledger_ref_of(record);
}

static void grow(struct chains *chains) {
    ledger_ref *old = chains->grown ? chains->grown : chains->first;
    uint32_t old_size = chains->grown ? chains->grown_size : CHAINS_FIRST_SIZE;
    uint32_t size = chains->grown ? old_size * 4 : SMALLEST_PAGE / sizeof *old;
    ledger_ref *heads = ledger_map_index(size * sizeof *heads);
    if (!heads)
        return;
    chains->grown = heads;
    chains->grown_size = size;
    for (uint32_t i = 0; i < old_size; i++)
        for (ledger_ref ref = old[i]; ref;) {
            struct ledger_link *record = ledger_at(ref);
            ref = record->next;
            link_in(chains, record);
        }
    if (old != chains->first)
        ledger_unmap_index(old, old_size * sizeof *old);
}

void chains_add(struct chains *chains, struct ledger_link *record) {
    if (++chains->count > (chains->grown ? chains->grown_size : CHAINS_FIRST_SIZE))
        grow(chains);
    link_in(chains, record);
}

void chains_remove(struct chains *chains, const struct ledger_link *record) {
    ledger_ref *from = chains_head(chains, record->hash);
    while (*from != ledger_ref_of(record))
        from = &((struct ledger_link *)ledger_at(*from))->next;
    SHARE(*from, record->next);
    chains->count--;
}
