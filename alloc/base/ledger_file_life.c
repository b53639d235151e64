#include "alloc/base/ledger_file_life.h"

#include "dump/base/file_name.h"
#include "dump/base/quiet_write.h"
#include "dump/base/start_directory.h"
#include "dump/runtime/runtime.h"
#include "sampler/ledger/ledger.h"
#include "sampler/ledger/ledger_file.h"
#include "sampler/os/pages.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static const char *directory; // NULL if no file is wanted

// Forked children share the flag, so that a full directory is reported once and not by each.
static atomic_flag *has_warned = &(atomic_flag)ATOMIC_FLAG_INIT;

// False if the path is too long.
static bool name_file(char path[PATH_MAX]) {
    char program[LONGEST_NAME_PART + 1];
    file_name_part(program, ledger->program);
    return snprintf(path, PATH_MAX, "%s%s/heaptally.%s.%" PRIu32 ".%016" PRIx64 ".ledger",
                    start_directory_prefix(directory), directory, program, ledger->pid,
                    ledger->run) < PATH_MAX;
}

void ledger_file_life_resume(void) {
    static char path[PATH_MAX];
    if (!sampler_lock_all())
        return;
    int saved_errno = errno, error = 0;
    if (!name_file(path))
        error = ENAMETOOLONG;
    else if (!ledger_file_attach(path))
        error = errno;
    sampler_unlock_all();
    if (error && !atomic_flag_test_and_set(has_warned)) {
        warn_user("cannot keep a ledger file in %s: %s", directory,
                  error == EMEDIUMTYPE ? "a full copy-on-write file system could crash the program"
                                       : error_text(error));
    }
    errno = saved_errno;
}

void ledger_file_life_start(const struct settings *settings) {
    directory = settings->ledger[0] ? settings->ledger : NULL;
    atomic_flag *shared = directory ? pages_map_at(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                                                   MAP_SHARED | MAP_ANONYMOUS, -1)
                                    : NULL;
    has_warned = shared ? shared : has_warned;
    ledger_file_life_after_fork();
}

void ledger_file_life_after_fork(void) {
    if (directory)
        ledger_file_life_resume();
}

bool ledger_file_life_stop(void) {
    if (!ledger_anchor.path[0] || *sampler_owner() != runtime_syscall(SYS_getpid))
        return false;
    int saved_errno = errno;
    ledger_file_remove();
    errno = saved_errno;
    return true;
}
