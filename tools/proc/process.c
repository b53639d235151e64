#include "tools/proc/process.h"

#include "dump/memory/mapped_pages.h"
#include "dump/memory/pinned.h"
#include "dump/memory/resident.h"
#include "tools/proc/ledger_source.h"
#include "tools/proc/proc_files.h"
#include "tools/proc/rights.h"
#include "tools/proc/snapshot_since.h"
#include "tools/proc/symbols/symbolize.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct process {
    pid_t pid;
    char name[24];
    // The kernel ties this descriptor to one address space. After an exit or an exec it reads and
    // writes nothing, whoever has the pid by then.
    int memory;
    uint64_t anchor_address, ledger_address;
    struct ledger_source source;
};

static bool fail_gone(const struct process *process, struct failure *failure) {
    return fail_because(failure, CAUSE_GONE, "%s: it has exited, or replaced its program",
                        process->name);
}

static const char *why_refused(const struct proc_status *status, const struct proc_maps *maps) {
    if (status->user != geteuid())
        return "it belongs to another user";
    if (maps->data_limit && kernel_setting("yama/ptrace_scope")) // Yama does not guard the maps
        return "kernel.yama.ptrace_scope forbids it";
    return "it has changed user or is marked as not dumpable, or a security policy forbids it";
}

static bool fail_refused(const struct process *process, const struct proc_folder *folder,
                         const struct proc_maps *maps, struct failure *failure) {
    struct proc_status status;
    if (!proc_read_status(folder, &status))
        return fail_gone(process, failure);
    return fail_because(failure, CAUSE_REFUSED,
                        "%s: the kernel refuses access to its memory (%s); %s. For a heap profile "
                        "alone, you can also %s%s",
                        process->name, why_refused(&status, maps), remedy_for_memory(),
                        maps->ledger_path[0]
                            ? "read its ledger file, "
                            : "start it with HEAPTALLY_LEDGER=DIR and read its ledger file",
                        maps->ledger_path);
}

static bool is_gone(const struct process *process) {
    char byte; // an address that is not mapped gives an error, and only a lost process gives 0
    return pread(process->memory, &byte, 1, (off_t)process->ledger_address) == 0;
}

static bool check_status(const struct process *process, enum ledger_status status,
                         const struct ledger_header *header, struct failure *failure) {
    if (status == LEDGER_OK)
        return true;
    if (is_gone(process))
        return fail_gone(process, failure);
    return fail_ledger_status(failure, process->name, status, header);
}

static bool read_ledger(void *context, uint64_t offset, void *buffer, size_t size) {
    const struct process *process = context;
    return read_exactly(process->memory, process->ledger_address + offset, buffer, size);
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    const struct process *process = context;
    return read_exactly(process->memory, address, buffer, size);
}

static bool open_memory(struct process *process, int flags, struct proc_folder *folder,
                        struct proc_maps *maps, struct failure *failure) {
    int code = proc_find_folder(process->pid, folder);
    if (code == ENOENT)
        return fail_because(failure, CAUSE_GONE, "%s: no such process", process->name);
    if (!code)
        code = proc_read_maps(folder, maps);
    if (!code && !maps->data_limit)
        return fail_because(failure, CAUSE_UNPROFILED,
                            "%s: it does not run with libheaptally.so; start it with `heaptally "
                            "run` or LD_PRELOAD, or use `heaptally attach`",
                            process->name);
    if (!code && (process->memory = proc_open(folder, "mem", flags)) < 0)
        code = errno;
    if (!code)
        return true;
    if (code == ESRCH || proc_find_folder(process->pid, &(struct proc_folder){0}) != 0)
        return fail_because(failure, CAUSE_GONE, "%s: it has exited, or is part of the kernel",
                            process->name);
    if (code == EACCES || code == EPERM)
        return fail_refused(process, folder, maps, failure);
    return fail(failure, "%s: %s", process->name, strerror(code));
}

static bool find_ledger(struct process *process, const struct proc_maps *maps,
                        struct failure *failure) {
    struct ledger_anchor anchor;
    if (anchor_find(process->memory, maps->data_start, maps->data_start,
                    maps->data_limit - maps->data_start, &anchor)) {
        process->anchor_address = anchor.own_address;
        process->ledger_address = anchor.ledger_address;
    }
    if (process->ledger_address)
        return true;
    if (is_gone(process))
        return fail_gone(process, failure);
    return fail_because(
        failure, CAUSE_UNPROFILED,
        "%s: it has no ledger; it was detached, is still starting, or had no memory for one",
        process->name);
}

// A child of vfork, or one that has not yet returned from fork, still shows its parent's ledger.
static bool check_owner(struct process *process, const struct proc_folder *folder,
                        struct failure *failure) {
    struct ledger_header header;
    struct proc_status status;
    if (!process_header(process, &header, failure))
        return false;
    if (!proc_read_status(folder, &status))
        return fail_gone(process, failure);
    if ((pid_t)header.pid == status.own_pid)
        return true;
    return fail_because(failure, CAUSE_UNPROFILED,
                        "%s: it has no ledger of its own, only that of its parent", process->name);
}

static struct process *open_with(pid_t pid, int flags, struct failure *failure) {
    struct process *process = malloc(sizeof *process);
    *process = (struct process){
        .pid = pid,
        .memory = -1,
        .source = {.read = read_ledger,
                   .context = process,
                   .is_running = true,
                   .memory = {read_memory, process}},
    };
    snprintf(process->name, sizeof process->name, "process %d", pid);
    struct proc_folder folder;
    struct proc_maps maps = {0};
    if (open_memory(process, flags, &folder, &maps, failure) &&
        find_ledger(process, &maps, failure) && check_owner(process, &folder, failure))
        return process;
    process_close(process);
    return NULL;
}

struct process *process_open(pid_t pid, struct failure *failure) {
    return open_with(pid, O_RDONLY, failure);
}

struct process *process_open_writable(pid_t pid, struct failure *failure) {
    return open_with(pid, O_RDWR, failure);
}

void process_close(struct process *process) {
    if (process && process->memory >= 0)
        close(process->memory);
    free(process);
}

pid_t process_pid(const struct process *process) {
    return process->pid;
}

void process_keep_samples_apart(struct process *process) {
    process->source.keeps_samples_apart = true;
}

void process_note_stopped(struct process *process) {
    process->source.is_running = false;
}

uint64_t process_ledger_address(const struct process *process) {
    return process->ledger_address;
}

bool process_has_ledger_file(const struct process *process) {
    uint64_t path = process->anchor_address + offsetof(struct ledger_anchor, path);
    char first;
    return read_exactly(process->memory, path, &first, 1) && first;
}

bool process_header(struct process *process, struct ledger_header *header,
                    struct failure *failure) {
    return check_status(process, ledger_read_header(&process->source, header), header, failure);
}

bool process_header_of(pid_t pid, struct ledger_header *header, struct failure *failure) {
    struct process *process = process_open(pid, failure);
    bool is_read = process && process_header(process, header, failure);
    process_close(process);
    return is_read;
}

static bool read_snapshot(const struct process *process, const struct ledger_source *source,
                          struct snapshot *snapshot, struct failure *failure) {
    enum ledger_status status = snapshot_read(source, snapshot);
    if (status == LEDGER_OK)
        mapped_pages_count(snapshot, process->pid);
    return check_status(process, status, &snapshot->header, failure);
}

bool process_snapshot(struct process *process, struct snapshot *snapshot, struct failure *failure) {
    return read_snapshot(process, &process->source, snapshot, failure);
}

bool process_snapshot_with_pins(struct process *process, struct snapshot *snapshot,
                                struct failure *failure) {
    struct pins pins;
    struct ledger_source source = process->source;
    pins_measure(&pins, &source, process_memory(process));
    source.pins = &pins;
    bool is_read = read_snapshot(process, &source, snapshot, failure);
    pins_end(&pins);
    return is_read;
}

static struct profile *name_snapshot(const struct process *process, const struct snapshot *snapshot,
                                     struct profile_request request) {
    struct proc_folder folder;
    struct profile *profile = NULL;
    if (proc_find_folder(process->pid, &folder) == 0) {
        request.search.process = folder.path;
        profile = snapshot_profile(snapshot, &request);
        char root[sizeof folder.path + sizeof "/root"];
        snprintf(root, sizeof root, "%s/root", folder.path);
        symbolize(profile, &(struct symbolize_options){.root = root}); // for .gnu_debugdata
    }
    // The numbers are safe by now. If the process's root went with it, ours may have the files.
    if (!profile || is_gone(process)) {
        profile_free(profile);
        request.search.process = NULL;
        profile = snapshot_profile(snapshot, &request);
    }
    return profile;
}

struct memory_source process_memory(struct process *process) {
    return (struct memory_source){read_memory, process};
}

void process_add_memory_facts(struct process *process, const struct ledger_header *header,
                              struct profile *profile) {
    struct allocator_state allocator =
        allocator_state_read(process_memory(process), header->addresses[LEDGER_ADDRESS_JEMALLOC]);
    struct resident resident =
        resident_measure(&(struct resident_request){.pid = process->pid,
                                                    .ledger = &process->source,
                                                    .ledger_address = process->ledger_address,
                                                    .allocator = &allocator});
    if (is_gone(process))
        return;
    allocator_state_add_facts(&allocator, profile);
    resident_add_facts(&resident, profile);
}

struct profile *process_name_snapshot(struct process *process, const struct snapshot *snapshot) {
    return name_snapshot(process, snapshot, (struct profile_request){.reason = "process"});
}

struct profile *process_profile(struct process *process, bool peak, struct failure *failure) {
    struct snapshot snapshot;
    struct profile_request request = {.reason = "process", .peak = peak};
    struct profile *profile = NULL;
    if ((peak ? process_snapshot : process_snapshot_with_pins)(process, &snapshot, failure))
        profile = name_snapshot(process, &snapshot, request);
    if (profile && !peak)
        process_add_memory_facts(process, &snapshot.header, profile);
    snapshot_end(&snapshot);
    return profile;
}

static struct profile *name_window(const struct process *process, struct snapshot *end,
                                   uint64_t start_ns) {
    end->is_window = true;
    end->header.run ^= start_ns ?: 1; // it must not be paired with whole dumps of the run
    struct profile *profile =
        name_snapshot(process, end, (struct profile_request){.reason = "window"});
    profile->duration_ns = (int64_t)(end->uptime_ns - start_ns);
    return profile;
}

struct profile *process_profile_since(struct process *process, const struct snapshot *start,
                                      struct failure *failure) {
    struct ledger_source source = process->source;
    struct snapshot end;
    struct profile *profile = NULL;
    source.since = start ? &start->header : NULL;
    if (read_snapshot(process, &source, &end, failure)) {
        if (start)
            snapshot_subtract_allocated(&end, start);
        profile = name_window(process, &end, start ? start->uptime_ns : end.header.forked_ns);
    }
    snapshot_end(&end);
    return profile;
}

bool process_write_word(struct process *process, size_t offset, uint64_t value,
                        struct failure *failure) {
    off_t address = (off_t)(process->ledger_address + offset);
    ssize_t written = pwrite(process->memory, &value, sizeof value, address);
    if (written == sizeof value)
        return true;
    if (written >= 0)
        return fail_gone(process, failure);
    return fail(failure, "%s: cannot write to its ledger: %s", process->name, strerror(errno));
}

bool process_claim(struct process *process) {
    return flock(process->memory, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}
