#include "sampler/ledger/ledger_file.h"

#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_shared;
static char *child_copy;
// A worker that has changed its user or root cannot remove its file when it ends. It sets this
// flag, which all that descend from one process by fork share, and a relative then removes the
// file.
static bool *has_leftovers;

// These file systems write a changed page to a new place. On a full disk, writing to a page that
// already had its storage could then bring SIGBUS.
static bool copies_on_write(int descriptor) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const uint32_t BCACHEFS_MAGIC = 0xca451a4e;
    struct statfs system;
    if (syscall(SYS_fstatfs, descriptor, &system) != 0)
        return false;
    uint32_t type = (uint32_t)system.f_type;
    return type == BTRFS_SUPER_MAGIC || type == ZFS_MAGIC || type == BCACHEFS_MAGIC ||
           type == NILFS_SUPER_MAGIC || type == F2FS_SUPER_MAGIC;
}

static bool write_ledger(int descriptor) {
    for (size_t done = 0; done < ledger->size_bytes;) {
        long written =
            syscall(SYS_write, descriptor, (char *)ledger + done, ledger->size_bytes - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

// Moves `mapping` to the ledger's addresses, in place of what is there. mremap does that in one
// step, so a reader never finds a hole. The usable part and the PROT_NONE rest each need a call.
static bool move_under_ledger(char *mapping) {
    size_t open = ledger_open_bytes(), closed = ledger_reserved_bytes() - open;
    if (syscall(SYS_mremap, mapping, open, open, MREMAP_MAYMOVE | MREMAP_FIXED, ledger) == -1)
        return false;
    if (closed > 0)
        syscall(SYS_mremap, mapping + open, closed, closed, MREMAP_MAYMOVE | MREMAP_FIXED,
                (char *)ledger + open);
    return true;
}

static char *map_like_ledger(int flags, int descriptor) {
    size_t open = ledger_open_bytes(), reserved = ledger_reserved_bytes();
    char *mapping = pages_map_at(NULL, reserved, PROT_NONE, flags, descriptor);
    if (mapping && !pages_protect(mapping, open, PROT_READ | PROT_WRITE)) {
        pages_unmap(mapping, reserved);
        return NULL;
    }
    if (mapping)
        pages_advise(mapping + open, reserved - open, MADV_DONTDUMP);
    return mapping;
}

// The mapping keeps this lock after the descriptor is closed, so it tells readers, in any
// container, that the process is alive.
static void mark_in_use(int descriptor) {
    syscall(SYS_fcntl, descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
}

static bool fill_and_map(int descriptor) {
    // Going past the limit would bring SIGXFSZ.
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 &&
        limit.rlim_cur < ledger_reserved_bytes()) {
        errno = EFBIG;
        return false;
    }
    if (copies_on_write(descriptor)) {
        errno = EMEDIUMTYPE;
        return false;
    }
    // The file has its whole length from the start, with holes, so growing needs no descriptor.
    if (syscall(SYS_ftruncate, descriptor, ledger_reserved_bytes()) != 0 ||
        !write_ledger(descriptor))
        return false;
    char *mapping = map_like_ledger(MAP_SHARED, descriptor);
    if (!mapping)
        return false;
    // Reading ahead would bring in large folios, each stored and written back as a whole.
    pages_advise(mapping, ledger_reserved_bytes(), MADV_RANDOM);
    if (move_under_ledger(mapping))
        return true;
    pages_unmap(mapping, ledger_reserved_bytes());
    return false;
}

static void remove_if_ended(int folder, const char *name) {
    const char *ending = strrchr(name, '.');
    if (strncmp(name, "heaptally.", strlen("heaptally.")) != 0 || strcmp(ending, ".ledger") != 0)
        return;
    int file = (int)syscall(SYS_openat, folder, name,
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return;
    uint32_t version = 0;
    uint64_t flags = 0;
    syscall(SYS_pread64, file, &version, sizeof version, offsetof(struct ledger_header, version));
    syscall(SYS_pread64, file, &flags, sizeof flags, offsetof(struct ledger_header, flags));
    syscall(SYS_close, file);
    if (version == LEDGER_VERSION && flags & LEDGER_ENDED_NORMALLY)
        syscall(SYS_unlinkat, folder, name, 0);
}

// Called after a file has been made or removed, which shows that this process may change the
// folder.
static void remove_leftovers(void) {
    char *slash = strrchr(ledger_anchor.path, '/');
    if (!slash || !has_leftovers || !__atomic_exchange_n(has_leftovers, false, __ATOMIC_ACQ_REL))
        return;
    *slash = '\0'; // a copy of the path could overflow a signal handler's stack
    int folder =
        (int)syscall(SYS_openat, AT_FDCWD, ledger_anchor.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    if (folder < 0)
        return;
    struct dirent64 entries[2];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (struct dirent64 *)((char *)entries + at);
            remove_if_ended(folder, entry->d_name);
            at += entry->d_reclen;
        }
    syscall(SYS_close, folder);
}

bool ledger_file_attach(const char *path) {
    __atomic_fetch_and(&ledger->flags, ~(uint64_t)LEDGER_ENDED_NORMALLY, __ATOMIC_RELAXED);
    if (ledger_anchor.path[0])
        return true;
    if (strlen(path) >= sizeof ledger_anchor.path) {
        errno = ENAMETOOLONG;
        return false;
    }
    int descriptor = (int)syscall(SYS_openat, AT_FDCWD, path,
                                  O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    mark_in_use(descriptor);
    bool attached = fill_and_map(descriptor);
    int cause = errno;
    syscall(SYS_close, descriptor);
    if (attached) {
        is_shared = true;
        ledger_set_file_backed(true);
        memcpy(ledger_anchor.path, path, strlen(path) + 1);
        if (!has_leftovers)
            has_leftovers = pages_map_at(NULL, SMALLEST_PAGE, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS, -1);
        remove_leftovers();
    } else {
        syscall(SYS_unlinkat, AT_FDCWD, path, 0);
    }
    errno = cause;
    return attached;
}

void ledger_file_remove(void) {
    ledger_set_flag(LEDGER_ENDED_NORMALLY);
    if (syscall(SYS_unlinkat, AT_FDCWD, ledger_anchor.path, 0) == 0) {
        remove_leftovers();
        ledger_anchor.path[0] = '\0';
    } else if (has_leftovers) {
        __atomic_store_n(has_leftovers, true, __ATOMIC_RELEASE);
    }
}

void ledger_file_copy_for_child(void) {
    child_copy =
        is_shared ? map_like_ledger(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1) : NULL;
    if (child_copy) {
        // One call, where the copy would fault on every page.
        pages_advise(child_copy, ledger->size_bytes, MADV_POPULATE_WRITE);
        memcpy(child_copy, ledger, ledger->size_bytes);
    }
}

void ledger_file_drop_copy(void) {
    if (child_copy)
        pages_unmap(child_copy, ledger_reserved_bytes());
    child_copy = NULL;
}

bool ledger_file_leave(void) {
    ledger_anchor.path[0] = '\0';
    if (!is_shared)
        return true;
    if (!child_copy || !move_under_ledger(child_copy))
        return false;
    child_copy = NULL;
    is_shared = false;
    ledger_set_file_backed(false);
    return true;
}
