// Runs a command under a seccomp filter that kills for any system call but those whose numbers are
// in the first argument.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

int main(int argc, char **argv) {
    CHECK(argc > 2);
    static struct sock_filter code[BPF_MAXINSNS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (char *next = argv[1]; *next;) {
        unsigned number = strtoul(next, &next, 10);
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code}) == 0);
    CHECK(execvp(argv[2], argv + 2) == 0);
}
