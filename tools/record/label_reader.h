// Reads from outside which labels a thread had at a moment, as dump/base/label_format.h describes.
// What it reads is untrusted. It writes one word of the process, the lease, which runs out by
// itself if this command is killed.
#pragma once

#include "dump/base/label_format.h"
#include "tools/proc/process.h"

// The labels of the process, then those of a thread, and the final NUL.
enum { LABEL_LIST_BYTES = sizeof((struct ledger_header *)0)->labels + LABEL_TEXT_BYTES + 2 };

struct label_reader;

// Returns NULL on failure, with CAUSE_UNPROFILED if the process has no ledger, or none yet.
struct label_reader *label_reader_open(pid_t pid, struct failure *failure);
void label_reader_close(struct label_reader *reader); // accepts NULL

// The name in the process's ledger.
const char *label_reader_program(const struct label_reader *reader);

// Call it several times a second. False once the process has ended or replaced its program.
bool label_reader_renew(struct label_reader *reader);

// Fills a label list, in which a later value for a key hides an earlier one. `thread` is the id by
// which the process knows it, and `time_ns` is on CLOCK_REALTIME. Returns false if the thread's own
// labels at that time can no longer be known; the list then has only those of the process.
bool label_reader_read(struct label_reader *reader, pid_t thread, uint64_t time_ns,
                       char list[LABEL_LIST_BYTES]);
