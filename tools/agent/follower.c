#include "tools/agent/follower.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/ledger_file.h"
#include "tools/proc/ledger_source.h"
#include "tools/proc/proc_files.h"
#include "tools/proc/process_list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_MEMBERS 4096 // bounds the descriptors and the time of a scan, against a fork bomb

// Writes through a mapping make no event, so a folder is quiet while its processes run.
#define LEDGER_EVENTS (IN_MODIFY | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE)

static void warn_once(struct follower *follower, const char *text) {
    if (!follower->has_warned)
        say("not following every process: %s", text);
    follower->has_warned = true;
}

static void set_pid(struct followed *member, const struct ledger_header *header, pid_t pid) {
    member->pid = pid;
    snprintf(member->name, sizeof member->name, "%s (pid %d)", header->program, pid);
}

static struct followed *member_for(struct follower *follower, const struct ledger_header *header) {
    if (header->run == follower->own_run)
        return NULL;
    ARRAY_EACH (member, follower->members)
        if ((*member)->run == header->run)
            return *member;
    if (follower->members.count == MAX_MEMBERS) {
        warn_once(follower, "there are too many");
        return NULL;
    }
    struct followed *member = malloc(sizeof *member);
    *member = (struct followed){
        .run = header->run, .began_ns = header->started_ns + header->forked_ns, .ledger_file = -1};
    set_pid(member, header, (pid_t)header->pid);
    if (member->pid == follower->target.root)
        member->root_status = follower->target.root_status;
    return *APPEND(follower->members) = member;
}

// Without O_NONBLOCK, a pipe by that name would hold the command up for ever.
static int open_ledger(int folder, const char *path, struct ledger_header *header,
                       struct failure *failure) {
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) {
        fail_because(failure, errno == EACCES ? CAUSE_REFUSED : CAUSE_OTHER, "%s: %s", path,
                     strerror(errno));
        return -1;
    }
    struct ledger_source source = ledger_file_source(&file);
    enum ledger_status status = ledger_read_header(&source, header);
    if (status == LEDGER_OK)
        return file;
    fail_ledger_status(failure, path, status, header);
    close(file);
    return -1;
}

bool followed_has_named_file(const struct followed *member) {
    struct stat status;
    return member->ledger_file >= 0 && fstat(member->ledger_file, &status) == 0 && status.st_nlink;
}

// Replaces any file that it held: the library deletes its ledger file before an exec, and makes a
// new one if the exec fails.
static void hold_file(struct followed *member, int file) {
    if (member->ledger_file >= 0)
        close(member->ledger_file);
    member->ledger_file = file;
    member->was_idle = false;
    member->was_seen_running |= ledger_file_is_in_use(file);
}

static bool add_file(struct follower *follower, int folder, const char *path,
                     struct failure *failure) {
    struct ledger_header header;
    int file = open_ledger(folder, path, &header, failure);
    if (file < 0)
        return false;
    struct followed *member = member_for(follower, &header);
    if (member && member->is_retired && follower->target.owns_folder)
        unlinkat(folder, path, 0);
    else if (member)
        member->is_in_folder = true;
    if (member && !member->is_retired && !followed_has_named_file(member))
        hold_file(member, file);
    else
        close(file);
    return true;
}

static bool scan_folder(struct follower *follower) {
    DIR *folder = opendir(follower->target.folder);
    if (!folder)
        return false;
    ARRAY_EACH (member, follower->members)
        (*member)->is_in_folder = false;
    struct failure failure;
    // A file with no header yet is still being made, and a later scan will find it.
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("*.ledger", entry->d_name, FNM_PERIOD) == 0 &&
            !add_file(follower, dirfd(folder), entry->d_name, &failure) &&
            failure.cause == CAUSE_REFUSED)
            warn_once(follower, failure.text);
    closedir(folder);
    return true;
}

// Opens a process's ledger file, so that it can still be read when the process has ended, and
// watches its folder, where the process's workers will put theirs. Every scan tries again, since a
// child makes its file only some time after the fork.
static void hold_ledger_of(struct follower *follower, struct followed *member) {
    struct proc_folder folder;
    struct proc_maps maps;
    if (followed_has_named_file(member) || !process_has_ledger_file(member->process) ||
        proc_find_folder(member->pid, &folder) != 0 || proc_read_maps(&folder, &maps) != 0 ||
        maps.ledger_path[0] != '/')
        return;
    char path[sizeof folder.path + sizeof "/root" + sizeof maps.ledger_path];
    snprintf(path, sizeof path, "%s/root%s", folder.path, maps.ledger_path);
    struct ledger_header header;
    struct failure failure;
    int file = open_ledger(AT_FDCWD, path, &header, &failure);
    if (file >= 0 && header.run == member->run)
        hold_file(member, file);
    else if (file >= 0)
        close(file);
    *strrchr(path, '/') = '\0';
    inotify_add_watch(follower->folder_events, path, LEDGER_EVENTS);
}

static bool add_process(struct follower *follower, pid_t pid, struct failure *failure) {
    struct ledger_header header;
    ARRAY_EACH (known, follower->members) {
        struct process *process = (*known)->process;
        if (process && (*known)->pid == pid && process_header(process, &header, failure)) {
            hold_ledger_of(follower, *known);
            (*known)->is_in_family = true;
            return true;
        }
    }
    struct process *process = process_open(pid, failure);
    if (!process || !process_header(process, &header, failure)) {
        process_close(process);
        return false;
    }
    struct followed *member = member_for(follower, &header);
    if (!member || member->is_retired || member->process) {
        process_close(process);
        return true;
    }
    member->process = process;
    member->was_seen_running = member->is_in_family = true;
    set_pid(member, &header, pid);
    hold_ledger_of(follower, member);
    return true;
}

// A `root` of 0 stands for every process.
static void scan_family(struct follower *follower, pid_t root) {
    pid_list family = root ? process_family(root) : process_list_service(0);
    struct failure failure;
    ARRAY_EACH (pid, family) {
        if (add_process(follower, *pid, &failure) || failure.cause != CAUSE_REFUSED ||
            follower->target.folder)
            continue;
        warn_once(follower, failure.text);
        follower->refused_count++;
    }
    free(family.items);
}

// Once the root has ended, its pid may be given to another process, which must not be followed.
static void check_root(struct follower *follower) {
    struct pollfd exit = {.fd = follower->root_exit, .events = POLLIN};
    struct proc_folder folder;
    follower->root_has_ended =
        poll(&exit, 1, 0) > 0 || proc_find_folder(follower->target.root, &folder) != 0;
}

static void scan_families(struct follower *follower) {
    ARRAY_EACH (member, follower->members)
        (*member)->is_in_family = false;
    if (!follower->root_has_ended)
        check_root(follower);
    if (!follower->root_has_ended)
        scan_family(follower, follower->target.root);
    // One whose parent has ended is no longer below the root, but its workers still count.
    for (size_t i = 0; i < follower->members.count; i++) {
        const struct followed *member = follower->members.items[i];
        if (member->process && !member->is_in_family && followed_state(member) == PROCESS_RUNNING)
            scan_family(follower, member->pid);
    }
}

static void forget_retired(struct follower *follower) {
    size_t kept = 0;
    ARRAY_EACH (member, follower->members) {
        if ((*member)->is_retired && !(*member)->is_in_folder)
            free(*member);
        else
            follower->members.items[kept++] = *member;
    }
    follower->members.count = kept;
}

static int oldest_first(const void *left, const void *right) {
    const struct followed *a = *(struct followed *const *)left,
                          *b = *(struct followed *const *)right;
    if (a->began_ns != b->began_ns)
        return a->began_ns < b->began_ns ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

void follower_scan(struct follower *follower) {
    char events[4096];
    while (read(follower->folder_events, events, sizeof events) > 0) {
    }
    ARRAY_EACH (member, follower->members)
        (*member)->was_idle =
            (*member)->ledger_file >= 0 && !ledger_file_is_in_use((*member)->ledger_file);
    if (follower->target.folder) {
        // Asked each time, in case the folder has been made anew.
        inotify_add_watch(follower->folder_events, follower->target.folder, LEDGER_EVENTS);
        scan_folder(follower);
    }
    follower->refused_count = 0;
    if (follower->target.root)
        scan_families(follower);
    if (follower->target.is_everyone)
        scan_family(follower, 0);
    forget_retired(follower);
    if (follower->members.count)
        qsort(follower->members.items, follower->members.count, sizeof(struct followed *),
              oldest_first);
}

// In a container whose environment preloads the library, this command has a ledger too.
static uint64_t find_own_run(void) {
    struct ledger_header header;
    struct failure failure;
    return process_header_of(getpid(), &header, &failure) ? header.run : 0;
}

bool follower_start(struct follower *follower, const struct follow_target *target,
                    struct failure *failure) {
    allow_many_processes();
    *follower = (struct follower){
        .target = *target,
        .root_exit = target->root ? (int)syscall(SYS_pidfd_open, target->root, 0) : -1,
        .folder_events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .own_run = find_own_run(),
    };
    if (target->file && !add_file(follower, AT_FDCWD, target->file, failure))
        return false;
    if (target->folder && !scan_folder(follower))
        return fail(failure, "%s: %s", target->folder, strerror(errno));
    follower_scan(follower);
    return true;
}

void follower_end(struct follower *follower) {
    ARRAY_EACH (member, follower->members) {
        followed_retire(*member);
        free(*member);
    }
    free(follower->members.items);
    if (follower->root_exit >= 0)
        close(follower->root_exit);
    if (follower->folder_events >= 0)
        close(follower->folder_events);
}

bool follower_is_done(const struct follower *follower) {
    ARRAY_EACH (member, follower->members)
        if (!(*member)->is_retired)
            return false;
    const struct follow_target *target = &follower->target;
    return target->root ? follower->root_has_ended
                        : !target->is_everyone && !target->folder && !target->dump;
}

static bool file_has_flag(const struct followed *member, enum ledger_flag flag) {
    struct ledger_header header;
    return read_exactly(member->ledger_file, 0, &header, sizeof header) && header.flags & flag;
}

enum process_state followed_state(const struct followed *member) {
    struct ledger_header header;
    struct failure failure;
    if (member->process &&
        (process_header(member->process, &header, &failure) || failure.cause != CAUSE_GONE))
        return PROCESS_RUNNING;
    if (member->ledger_file < 0)
        return PROCESS_EXITED;
    if (ledger_file_is_in_use(member->ledger_file))
        return PROCESS_RUNNING;
    // The file has been deleted: by an exit, or by an exec that may yet fail and make a new one. So
    // the run counts as ended only when a whole scan since has not found it again.
    if (!followed_has_named_file(member))
        return member->was_idle ? PROCESS_EXITED : PROCESS_RUNNING;
    if (file_has_flag(member, LEDGER_ENDED_NORMALLY))
        return PROCESS_EXITED;
    if (!member->root_status)
        return PROCESS_KILLED;
    int status = *member->root_status;
    return status < 0 ? PROCESS_RUNNING : WIFEXITED(status) ? PROCESS_EXITED : PROCESS_KILLED;
}

bool followed_may_have_exited(const struct followed *member) {
    return !member->root_status && file_has_flag(member, LEDGER_MAY_EXIT_UNSEEN);
}

// The process comes first, since its own root has the right files for names.
struct profile *followed_profile(const struct followed *member, struct failure *failure) {
    struct profile *profile =
        member->process ? process_profile(member->process, false, failure) : NULL;
    if (!profile && member->ledger_file >= 0) {
        struct ledger_source source = ledger_file_source(&member->ledger_file);
        profile = ledger_source_profile(&source, member->name,
                                        &(struct profile_request){.reason = "ledger"}, failure);
    }
    if (profile)
        demangle_functions(profile);
    return profile;
}

void followed_retire(struct followed *member) {
    process_close(member->process);
    if (member->ledger_file >= 0)
        close(member->ledger_file);
    member->process = NULL;
    member->ledger_file = -1;
    member->notes = NULL;
    member->is_retired = true;
}
