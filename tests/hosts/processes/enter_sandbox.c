// Installs a seccomp filter that kills for calls which a dump needs, and asks for a dump. The first
// argument says how it is installed, and the second how the program ends.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

#include <fcntl.h>

static void install_by_syscall(unsigned flags) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    // libseccomp tries the flags with no program first.
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, NULL) < 0 && errno == EFAULT);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){5, code}) == 0);
}

static void install(const char *how) {
    static const int FORBIDDEN[] = {SYS_clone,  SYS_clone3,       SYS_openat,
                                    SYS_tgkill, SYS_rt_sigaction, SYS_rt_sigreturn};
    if (strcmp(how, "prctl") == 0)
        filter_calls(FORBIDDEN, 3, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    else if (strcmp(how, "no_signal_calls") == 0)
        filter_calls(FORBIDDEN, 6, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    else if (strcmp(how, "strict") == 0)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else
        install_by_syscall(strcmp(how, "all_threads") == 0 ? SECCOMP_FILTER_FLAG_TSYNC : 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    hold();
    install(argv[1]);
    char answer;
    CHECK(write(STDOUT_FILENO, "confined\n", 9) == 9 && read(STDIN_FILENO, &answer, 1) >= 0);
    if (strcmp(argv[2], "thread_exit") == 0)
        syscall(SYS_exit, 7);
    if (strcmp(argv[2], "violation") == 0)
        open("/", O_RDONLY);
    return 7;
}
