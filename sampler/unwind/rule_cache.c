#include "sampler/unwind/rule_cache.h"

#include "sampler/ledger/frames.h"
#include "sampler/os/pages.h"
#include "sampler/python/interpreter.h"
#include "sampler/unwind/modules.h"
#include "sampler/unwind/rule_probe.h"

#define DORMANT (UINT64_C(1) << 63)
enum { FIRST_SLOT_COUNT = 1024 };

struct rule_table *rule_table;

static struct lock lock;   // guards changes to the table, what follows, the modules and the probe
static size_t entry_count; // of slots in use, dormant ones too

// Every rule that has been learnt for a module, in a list for each. So an unload finds the module's
// entries with no search, and if it is loaded again, it keeps its rules and frame numbers.
static struct learnt_rule {
    uintptr_t address;
    struct rule rule;
    uint32_t frame;
    uint32_t earlier; // counted from 1; 0 ends the list
} * learnt;
static size_t learnt_count, learnt_bytes;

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

// Takes the dormant slot of the same address if there is one. Plugins that come and go at one
// address would otherwise make an ever longer run of slots.
static struct rule_entry *insert(struct rule_table *table, struct rule_entry entry) {
    size_t offset = rule_first_offset(entry.address);
    while (rule_slot(table, offset)->address &&
           rule_slot(table, offset)->address != (entry.address | DORMANT))
        offset += sizeof entry;
    struct rule_entry *slot = (struct rule_entry *)rule_slot(table, offset);
    entry_count += !slot->address;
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
    entry_count = 0;
    for (size_t i = 0; i < slots; i++)
        if (rule_table->entries[i].address && !(rule_table->entries[i].address & DORMANT))
            insert(grown, rule_table->entries[i]);
    SHARE(rule_table, grown);
    return true;
}

// Before libunwind is loaded, an entry has a frame number and no rule.
static bool is_provisional(const struct rule_entry *entry) {
    return entry->rule.step == STEP_NOT_YET && rule_probe_is_loaded();
}

bool rule_entry_is_stale(const struct rule_entry *entry, uintptr_t address) {
    struct dl_find_object object;
    return is_provisional(entry) || (!entry->module && find_object(address, &object));
}

static struct rule_entry *active_entry(uintptr_t address) {
    return (struct rule_entry *)rule_cache_find(rule_table, address);
}

// The entry that this replaces is either for code that has gone, or provisional. Another thread may
// be reading a provisional one, so its slot is marked with no address, and never used again.
static const struct rule_entry *replace(struct rule_entry entry) {
    struct rule_entry *old = active_entry(entry.address);
    if (old)
        SHARE(old->address, old->module == entry.module ? DORMANT : entry.address | DORMANT);
    return insert(rule_table, entry);
}

// With no room, the rest are learnt anew when they are needed. The latest rule for an address wins.
static void wake_rules(uint32_t module) {
    struct module_rules *rules = modules_rules(module);
    rules->are_dormant = false;
    for (uint32_t at = rules->last_learnt; at && make_room(); at = learnt[at - 1].earlier) {
        const struct learnt_rule *rule = &learnt[at - 1];
        const struct rule_entry *active = active_entry(rule->address);
        if (!active || active->module != module)
            replace((struct rule_entry){rule->address, rule->rule, rule->frame, module});
    }
}

static void put_rules_to_sleep(uint32_t module) {
    struct module_rules *rules = modules_rules(module);
    rules->are_dormant = true;
    for (uint32_t at = rules->last_learnt; at; at = learnt[at - 1].earlier) {
        struct rule_entry *active = active_entry(learnt[at - 1].address);
        if (active && active->module == module)
            SHARE(active->address, active->address | DORMANT);
    }
}

static bool make_room_to_learn(void) {
    return make_room() && (learnt_count < learnt_bytes / sizeof *learnt ||
                           ledger_grow_index(&learnt, &learnt_bytes));
}

static void note_learnt(const struct rule_entry *entry) {
    struct module_rules *rules = modules_rules(entry->module);
    learnt[learnt_count] =
        (struct learnt_rule){entry->address, entry->rule, entry->frame, rules->last_learnt};
    rules->last_learnt = (uint32_t)++learnt_count;
}

static const struct rule_entry *learn_locked(uintptr_t address, bool *is_full) {
    struct dl_find_object object;
    bool in_module = find_object(address, &object);
    struct rule_entry entry = {.address = address};
    if (in_module)
        entry.module = modules_number(&object, address, is_full);
    if (in_module ? !entry.module : !pages_readable(address + 1, 1))
        return NULL;
    if (in_module)
        python_consider_locked(&object);
    if (in_module && modules_rules(entry.module)->are_dormant)
        wake_rules(entry.module);
    const struct rule_entry *known = active_entry(address);
    if (known && known->module == entry.module) {
        if (!is_provisional(known))
            return known;
        entry.frame = known->frame;
    }
    if (!make_room_to_learn() ||
        (!entry.frame && !(entry.frame = frames_add_native(address, entry.module)))) {
        *is_full = true;
        return NULL;
    }
    entry.rule = rule_probe(in_module ? &object : NULL, address);
    if (in_module)
        note_learnt(&entry);
    return replace(entry);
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
    for (uint32_t module; (module = modules_forget(link_map));)
        put_rules_to_sleep(module);
    python_forget_locked(link_map);
    lock_release(&lock);
}

void rule_cache_lock(void) {
    lock_take(&lock);
}

void rule_cache_unlock(void) {
    lock_release(&lock);
}

bool rule_cache_lock_is_stuck(void) {
    return lock_is_stuck(&lock);
}
