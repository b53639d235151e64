#include "sampler/unwind/rule_cache.h"

#include "sampler/ledger/frames.h"
#include "sampler/os/pages.h"
#include "sampler/python/interpreter.h"
#include "sampler/unwind/modules.h"
#include "sampler/unwind/rule_probe.h"

#define DORMANT (UINT64_C(1) << 63)
enum { FIRST_SLOT_COUNT = 1024 };

struct rule_table *rule_table;

static struct lock lock; // guards changes to the table, what follows, the modules and the probe
static size_t entry_count;

static size_t slot_count(const struct rule_table *table) {
    return table->offset_mask / sizeof(struct rule_entry) + 1;
}

static struct rule_table *new_table(size_t slots) {
    struct rule_table *table = ledger_map_index(sizeof *table + slots * sizeof(struct rule_entry));
    if (table)
        table->offset_mask = (slots - 1) * sizeof(struct rule_entry);
    return table;
}

bool rule_cache_init(void) {
    rule_table = new_table(FIRST_SLOT_COUNT);
    return rule_table != NULL;
}

static struct rule_entry *insert(struct rule_table *table, struct rule_entry entry) {
    size_t offset = rule_first_offset(entry.address & ~DORMANT);
    while (rule_slot(table, offset)->address)
        offset += sizeof entry;
    struct rule_entry *slot = (struct rule_entry *)rule_slot(table, offset);
    slot->rule = entry.rule;
    slot->frame = entry.frame;
    slot->module = entry.module;
    SHARE(slot->address, entry.address);
    return slot;
}

// A sparse table keeps a walk's branches predictable. Short of memory, it may fill up further.
static bool make_room(void) {
    size_t slots = slot_count(rule_table);
    struct rule_table *grown = entry_count >= slots / 4 ? new_table(slots * 4) : NULL;
    if (!grown)
        return entry_count < slots / 4 * 3;
    for (size_t i = 0; i < slots; i++)
        if (rule_table->entries[i].address)
            insert(grown, rule_table->entries[i]);
    SHARE(rule_table, grown);
    return true;
}

static bool is_provisional(const struct rule_entry *entry) {
    return entry->rule.step == STEP_NOT_YET && rule_probe_is_loaded();
}

bool rule_entry_is_stale(const struct rule_entry *entry, uintptr_t address) {
    struct dl_find_object object;
    return is_provisional(entry) ||
           (!entry->module && _dl_find_object((void *)address, &object) == 0);
}

// Wakes the entry for this address in this module, and puts any other for the address to sleep.
// A provisional one only lends its frame number.
static struct rule_entry *revive(uintptr_t address, uint32_t module, uint32_t *frame) {
    struct rule_entry *found = NULL;
    for (size_t offset = rule_first_offset(address);; offset += sizeof *found) {
        struct rule_entry *entry = (struct rule_entry *)rule_slot(rule_table, offset);
        if (!entry->address)
            return found;
        if ((entry->address & ~DORMANT) != address)
            continue;
        if (entry->module == module)
            *frame = entry->frame;
        if (entry->module == module && !is_provisional(entry))
            found = entry;
        SHARE(entry->address, entry == found ? address : address | DORMANT);
    }
}

static const struct rule_entry *learn_locked(uintptr_t address, bool *is_full) {
    struct dl_find_object object;
    bool in_module = _dl_find_object((void *)address, &object) == 0;
    struct rule_entry entry = {.address = address};
    if (in_module)
        entry.module = modules_number(&object, address, is_full);
    if (in_module ? !entry.module : !pages_readable(address + 1, 1))
        return NULL;
    if (in_module)
        python_consider_locked(&object);
    const struct rule_entry *known = revive(address, entry.module, &entry.frame);
    if (known)
        return known;
    if (!make_room() ||
        (!entry.frame && !(entry.frame = frames_add_native(address, entry.module)))) {
        *is_full = true;
        return NULL;
    }
    entry.rule = rule_probe(in_module ? &object : NULL, address);
    entry_count++;
    return insert(rule_table, entry);
}

const struct rule_entry *rule_cache_learn(uintptr_t address, bool *is_full) {
    if (address < SMALLEST_PAGE || (address & DORMANT))
        return NULL;
    lock_take(&lock);
    const struct rule_entry *entry = learn_locked(address, is_full);
    lock_release(&lock);
    return entry;
}

void rule_cache_forget(const void *link_map) {
    lock_take(&lock);
    modules_forget(link_map);
    python_forget_locked(link_map);
    for (size_t i = 0; i < slot_count(rule_table); i++) {
        struct rule_entry *entry = &rule_table->entries[i];
        if (entry->module && !modules_is_loaded(entry->module))
            SHARE(entry->address, entry->address | DORMANT);
    }
    lock_release(&lock);
}

void rule_cache_lock(void) {
    lock_take(&lock);
}

void rule_cache_unlock(void) {
    lock_release(&lock);
}
