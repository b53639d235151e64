// Gives up one thing, and waits until no thread of the process has it. It finds its functions in
// the C library's own table, as a plugin opened with RTLD_DEEPBIND does.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

#include <linux/capability.h>
#include <linux/landlock.h>
#include <poll.h>

enum { NOBODY = 65534 };

#define IN_LIBC(name) ((long (*)(long, ...))dlsym(open_plugin("libc.so.6"), #name))

// Returns false if the thread has gone.
static bool read_rights(const char *path, char *rights, size_t size) {
    static const char *const KEYS[] = {"Uid", "Gid", "Cap", "NoNewPrivs", "Seccomp"};
    FILE *status = fopen(path, "re");
    *rights = '\0';
    for (char line[256]; status && fgets(line, sizeof line, status);)
        for (size_t i = 0; i < sizeof KEYS / sizeof *KEYS; i++)
            if (strncmp(line, KEYS[i], strlen(KEYS[i])) == 0)
                strncat(rights, line, size - strlen(rights) - 1);
    return status && fclose(status) == 0 && *rights;
}

static bool all_threads_are_alike(void) {
    char own[1024], other[1024];
    glob_t threads;
    CHECK(read_rights("/proc/self/status", own, sizeof own));
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    bool are_alike = true;
    for (size_t i = 0; i < threads.gl_pathc; i++)
        are_alike &= !read_rights(threads.gl_pathv[i], other, sizeof other) || !strcmp(own, other);
    globfree(&threads);
    return are_alike;
}

static void close_pipe_in_own_table(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && IN_LIBC(close_range)(ends[1], ~0U, CLOSE_RANGE_UNSHARE) == 0);
    CHECK(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 10000) == 1);
}

static void forbid_new_files(void) {
    struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_REG |
                                                               LANDLOCK_ACCESS_FS_WRITE_FILE};
    long set = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
    if (set < 0)
        exit(77);
    CHECK(syscall(SYS_landlock_restrict_self, set, 0) == 0);
    pause_at("confined");
}

static void set_uid_without_libc(void) {
#ifdef __x86_64__
    long result = SYS_setuid;
    __asm__ volatile("syscall" : "+a"(result) : "D"(NOBODY) : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = NOBODY, number __asm__("x8") = SYS_setuid;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number) : "memory");
#endif
    CHECK(result == 0);
    while (!all_threads_are_alike())
        usleep(10000);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct nothing[_LINUX_CAPABILITY_U32S_3] = {0};
    if (strcmp(argv[1], "user") == 0)
        CHECK((int)IN_LIBC(setgid)(NOBODY) == 0 && (int)IN_LIBC(setuid)(NOBODY) == 0);
    else if (strcmp(argv[1], "file_user") == 0)
        IN_LIBC(setfsuid)(NOBODY);
    else if (strcmp(argv[1], "capabilities") == 0)
        CHECK((int)IN_LIBC(capset)((long)&header, nothing) == 0);
    else if (strcmp(argv[1], "capabilities_by_number") == 0)
        CHECK(IN_LIBC(syscall)(SYS_capset, &header, nothing) == 0);
    else if (strcmp(argv[1], "bounding_set") == 0)
        CHECK((int)IN_LIBC(prctl)(PR_CAPBSET_DROP, CAP_NET_RAW, 0, 0, 0) == 0);
    else if (strcmp(argv[1], "system_call") == 0)
        filter_calls((int[]){SYS_socket}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    else if (strcmp(argv[1], "descriptor") == 0)
        close_pipe_in_own_table();
    else if (strcmp(argv[1], "files") == 0)
        forbid_new_files();
    else
        set_uid_without_libc();
    CHECK(all_threads_are_alike());
    printf("%ld\n", status_field("Threads"));
}
