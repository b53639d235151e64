#include "sampler/sampler.h"

#include "sampler/capture.h"
#include "sampler/ledger/frames.h"
#include "sampler/os/pages.h"
#include "sampler/os/random.h"
#include "sampler/unwind/modules.h"
#include "sampler/unwind/rule_cache.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

// Once started, this is on a page that the kernel clears in a child (MADV_WIPEONFORK), and only our
// fork handler sets it again. A child of a raw clone or of _Fork runs no handler, and so leaves
// alone the locks and the ledger file that it shares with its parent.
static pid_t nobody;
static pid_t *owner = &nobody;
static bool is_sampling;
static uint64_t wanted_cap_bytes;

static const struct sampler_client *const *clients;

// Not getpid, which a library that fakes ids may define.
static pid_t own_pid(void) {
    return (pid_t)syscall(SYS_getpid);
}

uint64_t sampler_fresh_entropy(void) {
    // Not AT_RANDOM: those bytes are the stack canary, and a run id ends up in dumps.
    uint64_t from_kernel = 0;
    syscall(SYS_getrandom, &from_kernel, sizeof from_kernel, GRND_NONBLOCK);
    return random_mix(random_mix(clock_ns(CLOCK_REALTIME), clock_ns(CLOCK_MONOTONIC)),
                      random_mix(from_kernel, own_pid()));
}

static void copy_text(char *to, size_t size, const char *text) {
    memcpy(to, text, strnlen(text, size - 1));
}

static void describe_process(const struct settings *settings) {
    copy_text(ledger->program, sizeof ledger->program, modules_program_name());
    struct utsname system;
    if (uname(&system) == 0)
        copy_text(ledger->host, sizeof ledger->host, system.nodename);
    memcpy(ledger->labels, settings->labels, sizeof ledger->labels);
    ledger->pid = (uint32_t)own_pid();
    ledger->run = sampler_fresh_entropy();
}

// Address space that is only reserved still counts against the program's limit on it, so the ledger
// takes no more than a small share of that.
static uint64_t affordable(uint64_t cap_bytes) {
    enum { SHARE_OF_LIMIT = 32 };
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit) == 0 &&
        limit.rlim_cur / SHARE_OF_LIMIT < cap_bytes)
        cap_bytes = limit.rlim_cur / SHARE_OF_LIMIT;
    return cap_bytes < MIB ? MIB : cap_bytes;
}

bool sampler_start(const struct settings *settings, const struct sampler_client *const *list) {
    wanted_cap_bytes = settings->memory_bytes;
    pid_t *page = pages_map(SMALLEST_PAGE);
    if (!page || !ledger_create(affordable(settings->memory_bytes)) || !rule_cache_init())
        return false;
    pages_advise(page, SMALLEST_PAGE, MADV_WIPEONFORK);
    modules_init();
    capture_init(settings);
    describe_process(settings);
    clients = list;
    for (size_t i = 0; clients[i]; i++)
        if (!clients[i]->start(settings))
            return false;
    is_sampling = true;
    *page = (pid_t)ledger->pid;
    SHARE(ledger_anchor.ledger_address, (uintptr_t)ledger);
    SHARE(owner, page);
    return true;
}

void sampler_heed_limit(void) {
    if (sampler_lock_all()) {
        ledger_change_cap(affordable(wanted_cap_bytes));
        sampler_unlock_all();
    }
}

bool sampler_is_running(void) {
    return *SHARED(owner);
}

const pid_t *sampler_owner(void) {
    return SHARED(owner);
}

void sampler_stop_sampling(void) {
    SHARE(is_sampling, false);
}

bool sampler_is_sampling(void) {
    return SHARED(is_sampling);
}

// The remaining locks (the stack table's, the address index's buckets and the ledger's own) are
// only ever taken under one of these, so nobody can be holding them either.
bool sampler_lock_all(void) {
    if (!sampler_is_running() || guard_is_inside())
        return false;
    int saved_errno = guard_enter();
    rule_cache_lock();
    frames_lock();
    for (size_t i = 0; clients[i]; i++)
        clients[i]->lock();
    errno = saved_errno;
    return true;
}

// This must not call free, because during a fork jemalloc is still locked.
void sampler_unlock_all(void) {
    for (size_t i = 0; clients[i]; i++)
        clients[i]->unlock();
    frames_unlock();
    rule_cache_unlock();
    guard_leave_without_freeing();
}

void sampler_restart_in_child(uint64_t fork_number) {
    *owner = own_pid();
    SHARE(ledger->pid, (uint32_t)*owner);
    // No system call for entropy here, where the program may be in a sandbox.
    SHARE(ledger->run, random_mix(random_mix(ledger->run, fork_number), ledger_clock_ns()));
    SHARE(ledger->inherited_bytes, ledger->size_bytes);
    SHARE(ledger->forked_ns, ledger_clock_ns());
    for (size_t i = 0; clients[i]; i++)
        clients[i]->restart_in_child(fork_number);
}

void sampler_stop_in_child(void) {
    *owner = 0;
    ledger_anchor.ledger_address = 0;
}
