#include "dump/self/own_profile.h"

#include "dump/base/quiet_write.h"
#include "dump/memory/mapped_pages.h"
#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "dump/runtime/private_heap.h"
#include "dump/self/children.h"
#include "dump/self/own_ledger.h"
#include "sampler/ledger/ledger.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

static const char *_Atomic ending;
static struct jemalloc_counters left_counters;
static atomic_bool has_left_counters;

void own_profile_note_ending(const char *cause) {
    if (cause)
        atomic_compare_exchange_strong(&ending, &(const char *){NULL}, cause);
    else
        ending = NULL;
}

void own_profile_leave_counters(const struct jemalloc_counters *counters) {
    left_counters = *counters;
    has_left_counters = true;
}

static bool copy_left_counters(struct jemalloc_counters *counters) {
    *counters = left_counters;
    return true;
}

// It runs before the dump has taken much memory of its own. Returns facts, or NULL.
static struct profile *measure_memory(const struct own_request *request) {
    struct profile *findings = request->peak ? NULL : profile_new();
    bool uses_left = !request->ask_jemalloc && has_left_counters;
    if (findings)
        add_own_memory_facts(&OWN_LEDGER, ledger,
                             uses_left ? copy_left_counters : request->ask_jemalloc, findings);
    return findings && !findings->out_of_memory ? findings : NULL;
}

int own_profile_take(struct own_profile *own, const struct own_request *request) {
    struct profile *findings = measure_memory(request);
    enum ledger_status status = snapshot_read(&OWN_LEDGER, &own->snapshot);
    if (status == LEDGER_OK)
        mapped_pages_count(&own->snapshot, 0);
    const char *cause = ending;
    // Not /proc/self, which has no root or exe once the first thread has ended.
    const struct profile_request wanted = {
        .reason = request->reason, .peak = request->peak, .search.process = "/proc/thread-self"};
    own->profile = status == LEDGER_OK ? snapshot_profile(&own->snapshot, &wanted) : NULL;
    if (!own->profile) {
        errno = status == LEDGER_OK || status == LEDGER_NO_MEMORY ? ENOMEM : EIO;
        return -1;
    }
    add_children_facts(own->profile);
    if (cause)
        profile_add_fact(own->profile, "#" FACT_ENDING, "%s", cause);
    if (findings)
        ARRAY_EACH (comment, findings->comments)
            profile_add_comment(own->profile, profile_string(findings, *comment));
    profile_free(findings);
    return 0;
}

int own_profile_write(const struct profile *profile, const char *path) {
    struct private_heap *outer = private_heap_enter(true);
    struct dump_file *file = malloc(sizeof *file); // the caller's stack may be small
    int result = file ? dump_file_write(profile, path, file) : -1;
    free(file);
    private_heap_delete(private_heap_use(outer));
    return result;
}

static int dump(const struct own_request *request, const char *path, struct dump_file *file) {
    struct own_profile *own = calloc(1, sizeof *own);
    int result = own ? own_profile_take(own, request) : -1;
    if (result == 0) {
        snapshot_end(&own->snapshot);
        result = dump_file_write(own->profile, path, file);
    }
    free(own);
    return result;
}

int own_profile_dump(const struct own_request *request, const char *path) {
    struct private_heap *outer = private_heap_enter(true);
    struct dump_file *file = malloc(sizeof *file);
    int result = file ? dump(request, path, file) : -1;
    free(file);
    private_heap_delete(private_heap_use(outer));
    return result;
}

bool own_profile_dump_or_warn(const struct own_request *request, struct dump_file *file) {
    static int last_error;
    file->path[0] = '\0';
    struct private_heap *outer = private_heap_enter(false);
    int error = dump(request, NULL, file) == 0 ? 0 : errno;
    private_heap_delete(private_heap_use(outer));
    if (error && error != last_error)
        warn_user("cannot write %s: %s", file->path[0] ? file->path : "a dump", error_text(error));
    last_error = error;
    return !error;
}
