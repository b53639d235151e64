// A program may lower its own limit on memory. The address space that we have only reserved counts
// against that, so most of it is given up until the limit rises again. These hooks take the
// sampler's locks, and do not allocate.
#undef _FILE_OFFSET_BITS // which would give two of these names to the other two

#include "alloc/base/hook.h"
#include "dump/runtime/reserve.h"
#include "dump/self/dump_thread.h"
#include "sampler/sampler.h"

#include <sys/resource.h>

static int after_change(int result, int resource, const void *limit) {
    if (result == 0 && limit && (resource == RLIMIT_AS || resource == RLIMIT_DATA) &&
        !dump_thread_is_out_of_reach()) {
        int saved_errno = errno;
        sampler_heed_limit();
        reserve_fit_to_limits();
        errno = saved_errno;
    }
    return result;
}

#define HOOK_LIMITS(set, exchange)                                                       \
    HOOK(int, set, (int resource, const void *limit)) {                                  \
        return after_change(NEXT(set)(resource, limit), resource, limit);                \
    }                                                                                    \
    HOOK(int, exchange, (pid_t pid, int resource, const void *limit, void *old)) {       \
        return after_change(NEXT(exchange)(pid, resource, limit, old), resource, limit); \
    }
HOOK_LIMITS(setrlimit, prlimit)
HOOK_LIMITS(setrlimit64, prlimit64)
