#include "dump/runtime/sandbox.h"

#include "dump/base/seccomp_filter.h"
#include "dump/runtime/arch.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sandbox_filter {
    struct sandbox_filter *older;
    unsigned number; // from 1, in the order of installation
    atomic_bool is_withdrawn;
    struct sock_fprog program;
    struct sock_filter code[];
};

static struct sandbox_filter *_Atomic newest;
static _Thread_local unsigned first_escaped; // the first filter that came after this thread, or 0

struct sandbox_filter *sandbox_add(const struct sock_fprog *program) {
    size_t code_bytes = program->len * sizeof *program->filter;
    struct sandbox_filter *filter =
        (void *)syscall(SYS_mmap, NULL, sizeof *filter + code_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (filter == MAP_FAILED)
        return NULL;
    memcpy(filter->code, program->filter, code_bytes);
    filter->program = (struct sock_fprog){program->len, filter->code};
    filter->older = newest;
    do
        filter->number = filter->older ? filter->older->number + 1 : 1;
    while (!atomic_compare_exchange_weak(&newest, &filter->older, filter));
    return filter;
}

void sandbox_withdraw(struct sandbox_filter *filter) {
    filter->is_withdrawn = true;
}

unsigned sandbox_inheritance(void) {
    const struct sandbox_filter *filter = newest;
    return first_escaped ? first_escaped : filter ? filter->number + 1 : 1;
}

void sandbox_inherit(unsigned inheritance) {
    first_escaped = inheritance;
}

unsigned sandbox_overlook_newest(void) {
    unsigned before = first_escaped;
    first_escaped = newest->number;
    return before;
}

static bool any_filter(bool (*objects)(uint32_t action), long number, const uint64_t arguments[6]) {
    for (const struct sandbox_filter *filter = newest; filter; filter = filter->older) {
        bool binds = !first_escaped || filter->number < first_escaped;
        if (binds && !filter->is_withdrawn &&
            objects(
                filter_action(&filter->program, number, arguments, (uintptr_t)arch_system_call)))
            return true;
    }
    return false;
}

static bool is_refusal(uint32_t action) {
    return action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG;
}

static bool is_punishment(uint32_t action) {
    return is_refusal(action) && action != SECCOMP_RET_ERRNO && action != SECCOMP_RET_TRACE &&
           action != SECCOMP_RET_USER_NOTIF;
}

bool sandbox_punishes(long number, const uint64_t arguments[6]) {
    return any_filter(is_punishment, number, arguments);
}

bool sandbox_allows(long number) {
    return !any_filter(is_refusal, number, (const uint64_t[6]){0});
}
