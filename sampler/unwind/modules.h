// The loaded files that stacks pass through. Each is recorded when it is first seen, with the
// loader's lock-free look-up alone. The rule cache's lock guards all of this. Nothing here
// allocates; it may ask the kernel about a file, and change errno.
#pragma once

#include "sampler/ledger/ledger.h"
#include "sampler/os/find_object.h"

// The loader frees a module's link map, through our free, after it has unmapped the module and
// before it can load another. So that free is the news of an unload, whoever caused it. A watcher
// arranges for rule_cache_forget to be called then, or returns false.
typedef bool link_map_watcher(const void *link_map);

void modules_init(void);

// Call it before the first walk.
void modules_watch_with(link_map_watcher *watch);

// The name that the program was started by, which may be that of a link or a script.
const char *modules_program_name(void);

// The number of the module whose code holds `address`, or 0 if that is no code or there is no
// room, which sets *is_full. A file that returns to its old address gets its old number.
uint32_t modules_number(const struct dl_find_object *object, uintptr_t address, bool *is_full);

// Marks one module of this link map as unloaded and returns its number, or 0 if none is left.
uint32_t modules_forget(const void *link_map);

// What the rule cache keeps for each module. It starts zeroed, and may move at modules_number.
struct module_rules {
    uint32_t last_learnt;
    bool are_dormant;
};
struct module_rules *modules_rules(uint32_t number);
