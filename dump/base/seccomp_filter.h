// An interpreter of classic BPF, as far as seccomp accepts it.
#pragma once

#include <linux/filter.h>
#include <stdint.h>

// The SECCOMP_RET_ action that the filter gives a system call. The filter need not have been
// checked by the kernel.
uint32_t filter_action(const struct sock_fprog *program, long number, const uint64_t arguments[6],
                       uint64_t pc);
