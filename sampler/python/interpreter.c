#include "sampler/python/interpreter.h"

#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/python/probed.h"

const struct python_interpreter *python_interpreter;

// A walk uses this only while its own stack is in the module, so not while it is replaced.
static struct python_interpreter found;
static bool is_enabled, is_munmap_ours;
static const struct link_map
    *last_considered; // most new addresses are in the same module as the last

void python_enable(void) {
    is_enabled = true;
    is_munmap_ours = program_definition("munmap").module == own_module();
}

bool python_is_enabled(void) {
    return is_enabled;
}

// A library that was opened with RTLD_DEEPBIND calls libc's functions and not ours. So one that
// holds the interpreter must first be seen to call us.
void python_note_mmap(uintptr_t caller) {
    if (SHARED(python_interpreter) && caller >= SHARED(found.start) && caller < SHARED(found.limit))
        SHARE(found.calls_our_hooks, is_munmap_ours);
}

static void *exported(const struct link_map *module, const char *name) {
    return definition_address(definition_in(module, name));
}

static bool find_layout(const struct link_map *module, struct python_layout *layout) {
    const uint64_t *runtime = exported(module, "_PyRuntime");
    if (runtime && pages_readable((uintptr_t)runtime, PYTHON_RUNTIME_WORDS * sizeof *runtime) &&
        python_layout_from_runtime(runtime, layout))
        return true;
    // A build with Py_TRACE_REFS has this function, and larger objects than the table says.
    if (exported(module, "_Py_ForgetReference"))
        return false;
    // Py_Version came with 3.11, and Py_NewRef with 3.10.
    const unsigned long *version = exported(module, "Py_Version");
    if (version)
        return *version >> 24 == 3 && python_layout_from_table(*version >> 16 & 0xff, layout);
    return exported(module, "Py_NewRef") && python_layout_from_table(10, layout);
}

void python_consider_locked(const struct dl_find_object *object) {
    const struct link_map *module = object->dlfo_link_map;
    if (!is_enabled || python_interpreter || module == last_considered)
        return;
    last_considered = module;
    void *thread_state = exported(module, "PyGILState_GetThisThreadState");
    if (!thread_state)
        return;
    if (!find_layout(module, &found.layout)) {
        ledger_set_flag(LEDGER_UNKNOWN_PYTHON);
        return;
    }
    found.thread_state = (void *(*)(void))thread_state;
    found.module = module;
    // The loader may report the program one segment at a time. It is never unloaded, so any
    // address may count as its own.
    bool is_program = module == _r_debug.r_map;
    SHARE(found.start, is_program ? 0 : (uintptr_t)object->dlfo_map_start);
    SHARE(found.limit, is_program ? UINTPTR_MAX : (uintptr_t)object->dlfo_map_end);
    SHARE(found.calls_our_hooks, is_program && is_munmap_ours);
    SHARE(python_interpreter, &found);
    if (SHARED(ledger->flags) & LEDGER_ATTACHED && !SHARED(ledger->python.pools))
        SHARE(ledger->python.pools, PYTHON_POOLS_ATTACHED);
    SHARE(ledger->python.runtime, (uintptr_t)exported(module, "_PyRuntime"));
    SHARE(ledger->python.object_header_bytes, found.layout.object_header_bytes);
    SHARE(ledger->python.minor_version, found.layout.minor_version);
}

void python_forget_locked(const void *link_map) {
    probed_forget();
    last_considered = NULL;
    if (python_interpreter && python_interpreter->module == link_map) {
        SHARE(python_interpreter, NULL);
        SHARE(ledger->python.minor_version, 0);
    }
}
