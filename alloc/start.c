#include "alloc/base/start.h"

#include "alloc/base/allocator.h"
#include "alloc/base/ledger_file_life.h"
#include "alloc/base/own_work.h"
#include "alloc/environment.h"
#include "alloc/hooks/dump_triggers.h"
#include "alloc/operators.h"
#include "alloc/own_imports.h"
#include "dump/base/quiet_write.h"
#include "dump/base/start_directory.h"
#include "dump/runtime/runtime.h"
#include "dump/self/dump_name.h"
#include "sampler/fork.h"
#include "sampler/heap/events.h"
#include "sampler/label_ring.h"
#include "sampler/ledger/ledger.h"
#include "sampler/mappings/mapping_events.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/unwind/rule_probe.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

bool has_started;
static struct settings settings;
static unsigned early_calls;

// Registered before jemalloc registers its own, ours take their locks last. They are the inner
// ones: jemalloc can call malloc, through pthread_create or a hook, while it holds its own.
static void start_sampler(void) {
    static const struct sampler_client *const CLIENTS[] = {&HEAP_CLIENT, &MAPPINGS_CLIENT,
                                                           &LABEL_RING_CLIENT, NULL};
    warnings_init();
    settings_from_environment(&settings);
    start_directory_init();
    dump_name_pattern = settings.out;
    if (!sampler_start(&settings, CLIENTS)) {
        warn_user("no memory for the profiler, so nothing will be profiled");
        return;
    }
    allocator_publish();
    pthread_atfork(sampler_before_fork, sampler_after_fork_in_parent, sampler_after_fork_in_child);
    ledger_file_life_start(&settings);
}

// dlopen allocates, so the first malloc comes before any plugin is bound to an allocator.
static void take_over_allocation(void) {
    int saved_errno = errno;
    runtime_init(&errno, getauxval(AT_PAGESZ), strerrordesc_np);
    own_imports_repair();
    operators_init();
    allocator_init();
    allocator_redirect_libc(program_definition("malloc").module == own_module());
    errno = saved_errno;
}

void start_early(void) {
    static bool is_claimed;
    if (__atomic_fetch_add(&early_calls, 1, __ATOMIC_RELAXED) == 0)
        take_over_allocation();
    // A program's preinit functions run before the C library has set up the environment.
    if (!environ || __atomic_exchange_n(&is_claimed, true, __ATOMIC_RELAXED))
        return;
    int saved_errno = errno;
    start_sampler();
    errno = saved_errno;
}

static void start_child(void) {
    int saved_errno = errno;
    dump_name_restart();
    ledger_file_life_after_fork();
    int state = own_work_begin();
    dump_triggers_restart();
    own_work_end(state);
    errno = saved_errno;
}

// A malloc that forwards to ours is as good as ours.
static bool malloc_reaches_us(void) {
    unsigned calls_before = SHARED(early_calls);
    void *(*volatile program_malloc)(size_t) = malloc;
    sampler_countdown = 0;
    free(program_malloc(1));
    return SHARED(early_calls) != calls_before;
}

static void start_the_rest(void) {
    bool is_our_malloc = malloc_reaches_us();
    if (is_our_malloc)
        allocator_redirect_libc(true);
    if (!is_our_malloc) {
        sampler_stop_sampling();
        ledger_set_flag(LEDGER_FOREIGN_MALLOC);
        if (!&is_under_check) // which says so once, and not on the stderr of each compiler
            warn_user("%s has a malloc of its own, so its profiles will be empty", ledger->program);
    } else if (!rule_probe_load()) {
        const char *cause = dlerror();
        ledger_set_flag(LEDGER_NO_UNWINDER);
        warn_user("stacks will have one frame only: %s", cause ? cause : "libunwind did not start");
    }
    // This one runs after jemalloc's, when a child can allocate again.
    pthread_atfork(NULL, NULL, start_child);
    dump_triggers_start(&settings);
}

__attribute__((constructor)) static void start(void) {
    static char *no_variables[] = {NULL};
    if (allocator_awaits_attach())
        return;
    int saved_errno = errno, state = own_work_begin();
    char **variables = environ; // NULL now means that a constructor has cleared it
    environ = variables ? variables : no_variables;
    start_early();
    environ = variables;
    if (sampler_is_running())
        start_the_rest();
    SHARE(has_started, true);
    own_work_end(state);
    errno = saved_errno;
}
