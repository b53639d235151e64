#include "tools/scan/scan_argument.h"

#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/proc/core_file.h"
#include "tools/proc/pid.h"
#include "tools/source/service_load.h"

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

static struct target *open_target_or_die(const char *argument, const struct process_access *access,
                                         int *file) {
    struct failure failure;
    struct target *target;
    pid_t pid;
    if (names_process(argument, &pid)) {
        target = target_open_process(pid, access, &failure);
    } else {
        if (access->pauses || access->reads_swap)
            die("%s: --pause and --read-swap need a running process", argument);
        if (stat(argument, &(struct stat){0}) != 0)
            die("%s: %s", argument, strerror(errno));
        if ((*file = open_core(argument)) < 0)
            die("%s: only a running process or an uncompressed core dump has a heap to scan",
                argument);
        target = target_open_core(*file, argument, &failure);
    }
    if (!target)
        die("%s", failure.text);
    return target;
}

// Closes the target. Returns NULL on failure.
static struct profile *scan_target(struct target *target, const struct scan_flags *flags,
                                   struct failure *failure) {
    struct scan_options options = flags->options;
    options.names_fields = options.symbols.wants_lines = true;
    struct scan scan;
    struct profile *profile =
        scan_heap(&scan, target, &options, failure) ? scan_profile(&scan, failure) : NULL;
    scan_end(&scan);
    target->close(target);
    return profile;
}

// One process at a time, so that only one is ever paused, and one scan's memory is enough.
static struct profile *scan_service(pid_t root, const struct scan_flags *flags,
                                    struct failure *failure) {
    struct open_service service;
    struct profile *sum = NULL;
    if (service_open(root, &service, failure)) {
        profile_list profiles = {0};
        for (size_t i = 0; i < service.processes.count; i++) {
            progress_show("scanning process %zu of %zu", i + 1, service.processes.count);
            struct target *target = target_open_process(process_pid(service.processes.items[i]),
                                                        &flags->access, failure);
            service_take(&service, target ? scan_target(target, flags, failure) : NULL, &profiles,
                         failure);
        }
        progress_clear();
        sum = service_sum_opened(&service, &profiles, failure);
    }
    service_close(&service);
    return sum;
}

struct profile *scan_argument_or_die(const char *argument, const struct scan_flags *flags) {
    int file = -1;
    struct failure failure;
    pid_t root;
    volunteer_for_the_oom_killer();
    struct profile *profile =
        flags->all && names_service(argument, &root)
            ? scan_service(root, flags, &failure)
            : scan_target(open_target_or_die(argument, &flags->access, &file), flags, &failure);
    if (file >= 0)
        close(file);
    if (!profile)
        die("%s", failure.text);
    return profile;
}
