// What a scan looks at: a running process, one that is stopped at its exit, or a core dump.
#pragma once

#include "dump/base/memory_source.h"
#include "dump/ledger/snapshot.h"
#include "tools/base/failure.h"

#include <sys/types.h>

// A readable mapping.
struct region {
    uint64_t start, limit, file_offset;
    char *path; // NULL for anonymous memory
    bool is_writable, is_executable, is_main_stack;
};

enum { THREAD_REGISTERS_MAX = 128 }; // words: the general registers, then the vector ones

struct scanned_thread {
    pid_t id;
    char name[16];             // may be empty
    uint64_t stack_pointer;    // the lowest address in use, or 0 if that is not known
    uint64_t waits_at;         // the code that made the system call which it is in, or 0
    uint64_t made_stack_start; // if it is on a fiber's or a signal's stack, and that is known
    uint64_t registers[THREAD_REGISTERS_MAX]; // 0 where they are not known
};

// All that can hold a pointer, as it was at about one moment.
struct address_space {
    ARRAY(struct region) regions; // by address
    ARRAY(struct scanned_thread) threads;
    ARRAY(uint64_t) epoll_data, timer_data;
    ARRAY(uint64_t) departures; // stack pointers at which threads left their own stacks for fibers
    pid_t main_thread;
    bool uses_io_uring;
};

void address_space_end(struct address_space *space);

enum target_kind {
    TARGET_RUNNING, // it changes while it is read, and most registers cannot be seen
    TARGET_PAUSED,  // between `pause` and `resume`
    TARGET_EXITING,
    TARGET_CORE,
};

// Each kind of target embeds this as its first member.
struct target {
    enum target_kind kind;
    const char *name;   // for messages
    const char *folder; // the process's folder in /proc, or NULL
    struct memory_source memory;
    uint64_t ledger_address;
    bool has_skipped_swap; // some memory that a scan asked for was in swap, and was left there

    // Fills a zeroed `space`, which needs address_space_end whatever the result.
    bool (*survey)(struct target *target, struct address_space *space, struct failure *failure);
    // Moves `*start` up to the first byte below `limit` that is stored and safe to read, and
    // returns how many such bytes follow in a row. Returns 0 if there is none.
    uint64_t (*find_stored)(struct target *target, uint64_t *start, uint64_t limit);
    bool (*header)(struct target *target, struct ledger_header *header, struct failure *failure);
    // Reads the ledger, with each sample apart. It needs snapshot_end whatever the result.
    bool (*snapshot)(struct target *target, struct snapshot *snapshot, struct failure *failure);
    // Adds facts on resident memory, as it is now. NULL where there are none.
    void (*measure)(struct target *target, const struct ledger_header *header,
                    struct profile *profile);
    // Names a snapshot's frames. Returns NULL on failure.
    struct profile *(*profile)(struct target *target, const struct snapshot *snapshot,
                               struct failure *failure);
    // Both are NULL unless the kind is TARGET_PAUSED.
    bool (*pause)(struct target *target, struct failure *failure);
    void (*resume)(struct target *target);
    void (*close)(struct target *target);
};

struct process_access {
    bool pauses;
    bool reads_swap;
    // For a process that is stopped at its exit: the threads that it had. They are copied.
    const struct scanned_thread *last_threads;
    size_t last_thread_count;
};

// Both return NULL on failure.
struct target *target_open_process(pid_t pid, const struct process_access *access,
                                   struct failure *failure);
// The file stays the caller's, and must stay open.
struct target *target_open_core(int file, const char *name, struct failure *failure);
