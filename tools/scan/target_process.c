// A process as a target. Its resident memory must not grow, which rules out two easy ways:
// process_vm_readv unshares the pages that a forked worker shares, and reading a page that is not
// there makes the kernel map it. So this reads /proc/PID/mem, and asks pagemap first.
#include "dump/base/clock.h"
#include "tools/base/memory.h"
#include "tools/proc/ledger_source.h"
#include "tools/proc/process.h"
#include "tools/proc/stops.h"
#include "tools/scan/proc_survey.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

// The bits of an entry in pagemap. A guard page claims to be in swap.
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_GUARD (UINT64_C(1) << 58)

enum { WINDOW_PAGES = 512 };
#define NO_WINDOW UINT64_MAX
#define PATIENCE_NS (5 * NS_PER_SECOND) // for a thread that is slow to stop

struct process_target {
    struct target target;
    struct process *process;
    struct proc_folder folder;
    char name[24];
    int pagemap;
    bool reads_swap;
    bool has_no_swap; // so a page that looks swapped is being migrated, and a read waits for it
    uint64_t page_bytes;
    uint64_t window_page; // the first of those that `window` describes
    uint64_t window[WINDOW_PAGES];
    stopped_threads paused;
    ARRAY(struct scanned_thread) last_threads;
};

static bool is_stored(struct process_target *self, uint64_t page, bool reads_swap) {
    uint64_t first = page / WINDOW_PAGES * WINDOW_PAGES;
    if (first != self->window_page) {
        self->window_page = first;
        memset(self->window, 0, sizeof self->window); // the last window of all is cut short
        read_exactly(self->pagemap, first * sizeof *self->window, self->window,
                     sizeof self->window);
    }
    uint64_t entry = self->window[page - first];
    bool is_swapped = (entry & (PAGE_SWAPPED | PAGE_GUARD)) == PAGE_SWAPPED;
    // A page that is being migrated looks swapped too, but is back by the next pass.
    self->target.has_skipped_swap |= is_swapped && !reads_swap;
    return (entry & PAGE_PRESENT) || (is_swapped && reads_swap);
}

static uint64_t find_run(struct process_target *self, uint64_t *start, uint64_t limit,
                         bool reads_swap) {
    if (*start >= limit)
        return 0;
    uint64_t page = *start / self->page_bytes, last = (limit - 1) / self->page_bytes;
    while (page <= last && !is_stored(self, page, reads_swap))
        page++;
    if (page > last)
        return 0;
    *start = MAX(*start, page * self->page_bytes);
    // The run ends with the window, so that what is read was present a moment ago.
    while (page < last && (page + 1) % WINDOW_PAGES && is_stored(self, page + 1, reads_swap))
        page++;
    return MIN(limit, (page + 1) * self->page_bytes) - *start;
}

static uint64_t find_stored(struct target *target, uint64_t *start, uint64_t limit) {
    struct process_target *self = (struct process_target *)target;
    return find_run(self, start, limit, self->reads_swap || self->has_no_swap);
}

// Small reads follow pointers to records, which someone has written. Large ones go over jemalloc's
// sparse tables, whose absent pages are zeros. No scan can do without those that are in swap.
static bool read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    enum { SMALL_READ_BYTES = 4096 };
    struct process_target *self = context;
    struct memory_source memory = process_memory(self->process);
    if (size < SMALL_READ_BYTES)
        return memory_read(&memory, address, buffer, size);
    uint64_t at = address, limit = address + size;
    for (uint64_t done = address; done < limit;) {
        uint64_t run_bytes = find_run(self, &at, limit, true);
        memset((char *)buffer + (done - address), 0, (run_bytes ? at : limit) - done);
        if (run_bytes && !memory_read(&memory, at, (char *)buffer + (at - address), run_bytes))
            return false;
        done = at = run_bytes ? at + run_bytes : limit;
    }
    return limit > address;
}

static bool survey(struct target *target, struct address_space *space, struct failure *failure) {
    struct process_target *self = (struct process_target *)target;
    self->window_page = NO_WINDOW;
    space->main_thread = process_pid(self->process);
    proc_find_folder(space->main_thread, &self->folder); // the last one's thread may have ended
    struct proc_status status;
    self->has_no_swap = proc_read_status(&self->folder, &status) && !status.has_swap;
    survey_regions(&self->folder, space);
    survey_descriptors(&self->folder, space);
    ARRAY_EACH (thread, self->last_threads)
        *APPEND(space->threads) = *thread;
    if (target->kind != TARGET_EXITING)
        survey_threads(&self->folder, self->paused.count > 0, space);
    return process_header(self->process, &(struct ledger_header){0}, failure) &&
           (space->regions.count || fail(failure, "%s: cannot read its mappings", self->name));
}

static bool header(struct target *target, struct ledger_header *header, struct failure *failure) {
    return process_header(((struct process_target *)target)->process, header, failure);
}

static bool snapshot(struct target *target, struct snapshot *snapshot, struct failure *failure) {
    return (target->kind == TARGET_EXITING ? process_snapshot : process_snapshot_with_pins)(
        ((struct process_target *)target)->process, snapshot, failure);
}

static void measure(struct target *target, const struct ledger_header *header,
                    struct profile *profile) {
    process_add_memory_facts(((struct process_target *)target)->process, header, profile);
}

static struct profile *profile(struct target *target, const struct snapshot *snapshot,
                               __attribute__((unused)) struct failure *failure) {
    return process_name_snapshot(((struct process_target *)target)->process, snapshot);
}

static bool pause_process(struct target *target, struct failure *failure) {
    struct process_target *self = (struct process_target *)target;
    struct failure cause;
    return stop_all_threads(process_pid(self->process), PATIENCE_NS, &self->paused, &cause) ||
           fail_because(failure, cause.cause, "%s: cannot pause it: %s", self->name, cause.text);
}

static void resume_process(struct target *target) {
    release_all_threads(&((struct process_target *)target)->paused);
}

static void close_process(struct target *target) {
    struct process_target *self = (struct process_target *)target;
    if (self->pagemap >= 0)
        close(self->pagemap);
    process_close(self->process);
    free(self->paused.items);
    free(self->last_threads.items);
    free(self);
}

struct target *target_open_process(pid_t pid, const struct process_access *access,
                                   struct failure *failure) {
    struct process *process = process_open(pid, failure);
    if (!process)
        return NULL;
    process_keep_samples_apart(process);
    if (access->last_thread_count)
        process_note_stopped(process);
    struct process_target *self = calloc(1, sizeof *self);
    self->target = (struct target){
        .kind = access->last_thread_count ? TARGET_EXITING
                : access->pauses          ? TARGET_PAUSED
                                          : TARGET_RUNNING,
        .name = self->name,
        .folder = self->folder.path,
        .memory = {read_memory, self},
        .ledger_address = process_ledger_address(process),
        .survey = survey,
        .find_stored = find_stored,
        .header = header,
        .snapshot = snapshot,
        .measure = access->last_thread_count ? NULL : measure,
        .profile = profile,
        .pause = access->pauses ? pause_process : NULL,
        .resume = access->pauses ? resume_process : NULL,
        .close = close_process,
    };
    self->process = process;
    self->reads_swap = access->reads_swap;
    self->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    self->window_page = NO_WINDOW;
    snprintf(self->name, sizeof self->name, "process %d", pid);
    for (size_t i = 0; i < access->last_thread_count; i++)
        *APPEND(self->last_threads) = access->last_threads[i];
    proc_find_folder(pid, &self->folder);
    if ((self->pagemap = proc_open(&self->folder, "pagemap", O_RDONLY)) >= 0)
        return &self->target;
    fail(failure, "%s: cannot open its pagemap (%s), and a scan without it could add to its memory",
         self->name, strerror(errno));
    close_process(&self->target);
    return NULL;
}
