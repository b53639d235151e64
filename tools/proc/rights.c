#include "tools/proc/rights.h"

#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { YAMA_FORBIDS_ALL = 3 };

#define ON_THE_HOST "run heaptally as root on the host"
#define DESPITE_ROOT \
    "a security policy holds back even root here, so if this is a container, " ON_THE_HOST

int kernel_setting(const char *name) {
    char path[128];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    FILE *file = fopen(path, "re");
    int value = 0;
    if (file && fscanf(file, "%d", &value) != 1)
        value = 0;
    if (file)
        fclose(file);
    return value;
}

static bool root_would_have(int capability) {
    return prctl(PR_CAPBSET_READ, capability) != 0;
}

const char *remedy_for_memory(void) {
    if (kernel_setting("yama/ptrace_scope") == YAMA_FORBIDS_ALL)
        return "with kernel.yama.ptrace_scope at 3 that holds for root too, until the next boot";
    if (!root_would_have(CAP_SYS_PTRACE))
        return ON_THE_HOST ", or in a container that has CAP_SYS_PTRACE";
    return geteuid() == 0 ? DESPITE_ROOT : "use sudo";
}

// CAP_PERFMON is not enough for the strictest setting of Debian's and Ubuntu's kernels, nor for
// podman's seccomp profile.
const char *remedy_for_perf_events(void) {
    if (!root_would_have(CAP_SYS_ADMIN))
        return ON_THE_HOST ", or in a container that has CAP_SYS_ADMIN";
    return geteuid() == 0 ? DESPITE_ROOT : "use sudo or CAP_SYS_ADMIN";
}
