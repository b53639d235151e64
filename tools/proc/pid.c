#include "tools/proc/pid.h"

#include "dump/base/units.h"

#include <string.h>
#include <unistd.h>

bool parse_pid(const char *text, pid_t *pid) {
    uint64_t number;
    if (!parse_count(text, &number) || number == 0 || number > INT32_MAX)
        return false;
    *pid = (pid_t)number;
    return true;
}

bool names_process(const char *argument, pid_t *pid) {
    return parse_pid(argument, pid) && access(argument, F_OK) != 0;
}

bool names_service(const char *argument, pid_t *root) {
    *root = 0;
    return strcmp(argument, EVERY_PROCESS) == 0 || names_process(argument, root);
}
