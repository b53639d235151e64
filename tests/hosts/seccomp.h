// Lets a test program restrict its own system calls.
#pragma once

#include "tests/hosts/host.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// From now on, the listed calls of this thread get one SECCOMP_RET_ answer, and the rest another.
static inline void filter_calls(const int *calls, size_t count, unsigned listed, unsigned others) {
    struct sock_filter code[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    CHECK(count + 3 <= sizeof code / sizeof *code);
    for (size_t i = 0; i < count; i++)
        code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
    code[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET, others);
    code[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
    struct sock_fprog program = {.len = count + 3, .filter = code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}
