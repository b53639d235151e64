#include "tools/scan/scan_argument.h"

#include "tools/base/progress.h"
#include "tools/proc/core_file.h"
#include "tools/proc/pid.h"
#include "tools/source/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Returns -1 for anything but a plain ELF file.
static int open_core(const char *path) {
    struct stat status;
    char start[SELFMAG];
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 ||
        (pread(file, start, sizeof start, 0) == sizeof start && is_elf_file(start, sizeof start)))
        return file;
    close(file);
    return -1;
}

bool can_be_scanned(const char *argument) {
    if (names_service(argument, &(pid_t){0}))
        return true;
    int file = open_core(argument);
    return file >= 0 && close(file) == 0;
}

// If memory runs out after all, the kernel should end the scan and not the service.
static void volunteer_for_the_oom_killer(void) {
    int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        dprintf(file, "1000");
        close(file);
    }
}

static struct target *open_target(const char *argument, const struct process_access *access,
                                  int *file, struct failure *failure) {
    pid_t pid;
    if (names_process(argument, &pid))
        return target_open_process(pid, access, failure);
    if (access->pauses || access->reads_swap)
        fail(failure, "%s: --pause and --read-swap need a running process", argument);
    else if (stat(argument, &(struct stat){0}) != 0)
        fail(failure, "%s: %s", argument, strerror(errno));
    else if ((*file = open_core(argument)) < 0)
        fail(failure, "%s: only a running process or an uncompressed core dump has a heap to scan",
             argument);
    return *file < 0 ? NULL : target_open_core(*file, argument, failure);
}

// Closes the target, which may be NULL after a failure. Returns NULL on failure. `modules`, if not
// NULL, has those of the process before, and gets this one's.
static struct profile *scan_target(struct target *target, const struct scan_flags *flags,
                                   struct modules *modules, struct failure *failure) {
    if (!target)
        return NULL;
    struct scan_options options = flags->options;
    options.names_fields = options.symbols.wants_lines = true;
    options.earlier_modules = modules;
    struct scan scan;
    struct profile *profile =
        scan_heap(&scan, target, &options, failure) ? scan_profile(&scan, failure) : NULL;
    if (modules) {
        modules_end(modules);
        *modules = scan.scanned.modules;
        scan.scanned.modules = (struct modules){0};
    }
    scan_end(&scan);
    target->close(target);
    return profile;
}

// One process at a time, so that only one is ever paused, and one scan's memory is enough.
struct service_scan {
    struct open_service service;
    const struct scan_flags *flags;
    struct modules modules; // of the latest process
};

static struct profile *scan_member(void *context, size_t index, struct failure *failure) {
    struct service_scan *scan = context;
    progress_show("scanning process %zu of %zu", index + 1, scan->service.processes.count);
    pid_t pid = process_pid(scan->service.processes.items[index]);
    return scan_target(target_open_process(pid, &scan->flags->access, failure), scan->flags,
                       &scan->modules, failure);
}

static struct profile *scan_service(pid_t root, const struct scan_flags *flags,
                                    struct failure *failure) {
    struct service_scan scan = {.flags = flags};
    struct profile *sum = service_open(root, &scan.service, failure)
                              ? service_read(&scan.service, scan_member, &scan, failure)
                              : NULL;
    progress_clear();
    modules_end(&scan.modules);
    service_close(&scan.service);
    return sum;
}

struct profile *scan_argument(const char *argument, const struct scan_flags *flags,
                              struct failure *failure) {
    int file = -1;
    pid_t root;
    volunteer_for_the_oom_killer();
    struct profile *profile =
        flags->all && names_service(argument, &root)
            ? scan_service(root, flags, failure)
            : scan_target(open_target(argument, &flags->access, &file, failure), flags, NULL,
                          failure);
    if (file >= 0)
        close(file);
    return profile;
}
