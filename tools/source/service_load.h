// The branch of load.c for --all. Nothing here prints or exits. On failure the result is NULL.
#pragma once

#include "tools/analysis/merge/service.h"
#include "tools/proc/process.h"
#include "tools/source/dump_catalog.h"

typedef ARRAY(struct process *) process_handles;

// The processes of a service that could be opened, and why the first of the others could not.
struct open_service {
    process_handles processes;
    size_t unread_count;
    struct failure first_unread;
};

// Opens `root` and its descendants or, for 0, every profiled process. It fails only if there is
// none to read. The service needs service_close whatever the result.
bool service_open(pid_t root, struct open_service *service, struct failure *failure);
void service_close(struct open_service *service);
// Notes that one of them could not be read. One that has ended is simply no longer in the service.
void service_note_unread(struct open_service *service, const struct failure *failure);
// Adds a process's profile to the list or, for NULL, notes the failure.
void service_take(struct open_service *service, struct profile *profile, profile_list *profiles,
                  struct failure *failure);
// As service_sum, with a warning of those that are missing.
struct profile *service_sum_opened(const struct open_service *service, profile_list *profiles,
                                   struct failure *failure);

// Sums a process and its descendants, every process (EVERY_PROCESS), or the latest dump of each
// process in a directory; where that has no dumps, its ledger files. Any other file is read as it
// is.
struct profile *load_service(const char *argument, bool peak, struct failure *failure);

// Opens, reads and sums the processes.
struct profile *load_processes(pid_t root, bool peak, struct failure *failure);
// Sums these files, each of which is of another process.
struct profile *load_service_files(const text_list *paths, bool peak, enum process_labels labels,
                                   struct failure *failure);
// Sums the latest dump of each process in a catalog that has some.
struct profile *load_latest_dumps(const struct dump_catalog *catalog, bool peak,
                                  enum process_labels labels, struct failure *failure);
