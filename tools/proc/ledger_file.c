#include "tools/proc/ledger_file.h"

#include "tools/proc/ledger_source.h"
#include "tools/proc/proc_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

bool is_ledger_file(const void *start, size_t size) {
    return size >= strlen(LEDGER_MAGIC) && memcmp(start, LEDGER_MAGIC, strlen(LEDGER_MAGIC)) == 0;
}

static bool is_mapped_by_its_process(int file) {
    struct ledger_header header;
    struct proc_folder folder;
    struct proc_maps maps;
    if (!read_exactly(file, 0, &header, sizeof header) ||
        proc_find_folder((pid_t)header.pid, &folder) != 0 || proc_read_maps(&folder, &maps) != 0)
        return false;
    char ending[32];
    snprintf(ending, sizeof ending, ".%016" PRIx64 ".ledger", header.run);
    return strstr(maps.ledger_path, ending);
}

// The library locks the file before it closes its descriptor, and the lock lasts as long as the
// file stays mapped. Unlike a pid, a lock means the same in every container. But on overlayfs a
// mapping refers to the file in the lower layer and so keeps no lock, and there the pid has to do.
bool ledger_file_is_in_use(int file) {
    struct statfs system;
    if (fstatfs(file, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
        is_mapped_by_its_process(file))
        return true;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// It reads the file and does not map it: a mapped file that someone truncates brings SIGBUS.
static bool read_bytes(void *file, uint64_t offset, void *buffer, size_t size) {
    return read_exactly(*(const int *)file, offset, buffer, size);
}

struct ledger_source ledger_file_source(const int *file) {
    return (struct ledger_source){
        .read = read_bytes, .context = (void *)file, .is_running = ledger_file_is_in_use(*file)};
}

struct profile *ledger_file_profile(int file, const char *name, bool peak,
                                    struct failure *failure) {
    struct ledger_source source = ledger_file_source(&file);
    struct profile_request request = {.reason = "ledger", .peak = peak};
    return ledger_source_profile(&source, name, &request, failure);
}
