// A running process's ledger, through /proc/PID/mem: no signal, no tracing and no pause.
// Nothing here prints or exits. Several threads may read through one handle at once.
#pragma once

#include "dump/base/memory_source.h"
#include "tools/proc/ledger_failure.h"

#include <sys/types.h>

// A handle belongs to one run of one program. After an exit or an exec every call fails with
// CAUSE_GONE, so it never reads or writes a stranger that was given the same pid.
struct process;

// Returns NULL on failure. Memory is opened only if the process's maps show the library.
struct process *process_open(pid_t pid, struct failure *failure);
// The same, for process_write_word too.
struct process *process_open_writable(pid_t pid, struct failure *failure);
void process_close(struct process *process); // accepts NULL

pid_t process_pid(const struct process *process);

// From now on, snapshots merge no samples, so each has its address.
void process_keep_samples_apart(struct process *process);
// For one that will not run again, whose ledger can be read in a third of the time.
void process_note_stopped(struct process *process);

// All of its memory. Reading a page that is not resident makes it so.
struct memory_source process_memory(struct process *process);
uint64_t process_ledger_address(const struct process *process);

// Whether the ledger is in a file that has a name. One small read.
bool process_has_ledger_file(const struct process *process);

// One small read, which has the run, the program, ledger_live_bytes and ledger_current_rate.
bool process_header(struct process *process, struct ledger_header *header, struct failure *failure);
// The same, for a caller that wants nothing else of the process.
bool process_header_of(pid_t pid, struct ledger_header *header, struct failure *failure);

// The heap now, or at its peak, with names from the process's own root. NULL on failure.
struct profile *process_profile(struct process *process, bool peak, struct failure *failure);

// The numbers alone, with no names. It needs snapshot_end whatever the result.
bool process_snapshot(struct process *process, struct snapshot *snapshot, struct failure *failure);
// The same, with what each site pins of the free space in slabs.
bool process_snapshot_with_pins(struct process *process, struct snapshot *snapshot,
                                struct failure *failure);

// The other two steps of process_profile.  The second measures
// resident memory as it is now.
struct profile *process_name_snapshot(struct process *process, const struct snapshot *snapshot);
void process_add_memory_facts(struct process *process, const struct ledger_header *header,
                              struct profile *profile);

// What has been allocated since a snapshot, with what is still live of that. With no
// snapshot it has the whole run, and what was inherited too. NULL on failure.
struct profile *process_profile_since(struct process *process, const struct snapshot *start,
                                      struct failure *failure);

// For tools/proc/rate_control.c: sets the header's word at `offset`.
bool process_write_word(struct process *process, size_t offset, uint64_t value,
                        struct failure *failure);
// Claims the right to do so until the handle is closed. False if another handle has it.
bool process_claim(struct process *process);
