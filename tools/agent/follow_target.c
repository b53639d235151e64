#include "tools/agent/follow_target.h"

#include "tools/proc/ledger_file.h"
#include "tools/proc/pid.h"
#include "tools/proc/process.h"
#include "tools/proc/process_list.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// A supervisor that is not profiled itself may have children that are.
static bool check_family(pid_t root, struct failure *failure) {
    struct failure later;
    struct process *process = process_open(root, failure);
    pid_list family = process_family(root);
    for (size_t i = 1; !process && i < family.count; i++)
        if (!(process = process_open(family.items[i], &later)) &&
            failure->cause == CAUSE_UNPROFILED && later.cause == CAUSE_REFUSED)
            *failure = later;
    free(family.items);
    bool is_readable = process;
    process_close(process);
    return is_readable;
}

static bool is_plain_ledger(const char *path) {
    char start[sizeof LEDGER_MAGIC];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return is_ledger_file(start, size);
}

bool follow_target_for(const char *operand, struct follow_target *target, struct failure *failure) {
    struct stat status = {0};
    *target = (struct follow_target){0};
    pid_t pid;
    if (names_service(operand, &pid)) {
        *target = (struct follow_target){.root = pid, .is_everyone = !pid};
        return !pid || check_family(pid, failure);
    }
    if (strcmp(operand, "-") != 0 && stat(operand, &status) != 0)
        return fail(failure, "%s: %s", operand, strerror(errno));
    if (S_ISDIR(status.st_mode))
        target->folder = operand;
    else if (S_ISREG(status.st_mode) && is_plain_ledger(operand)) // peeking would drain a pipe
        target->file = operand;
    else
        target->dump = operand;
    return true;
}
