// All that the library's C code knows of the processor. alloc/entries.S has the fast paths.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

// What it takes to find a function's caller.
struct registers {
    uintptr_t pc, sp, fp;
};

// The caller's registers at the call. Use it only in a function that the program called or that
// alloc/entries.S jumped to, and that is never inlined.
#define CALLER_REGISTERS()                                                                      \
    (&(const struct registers){.pc = arch_code_address((uintptr_t)__builtin_return_address(0)), \
                               .sp = (uintptr_t)__builtin_dwarf_cfa(),                          \
                               .fp = *(const uintptr_t *)__builtin_frame_address(0)})

#if defined(__x86_64__)

#define ARCH_UNWIND_LIBRARY "libunwind-x86_64.so.8"
#define ARCH_UNWIND_PC UNW_X86_64_RIP
#define ARCH_UNWIND_FP UNW_X86_64_RBP
#define ARCH_UNWIND_LINK (-1)    // no register holds the return address
#define ARCH_SIGNING_OPCODE 0    // none
#define ARCH_RECORD_ENDS_FRAME 1 // the caller's sp is just past the saved fp and return address

// mov $SYS_rt_sigreturn, %rax; syscall
#define ARCH_SIGNAL_RETURN_CODE "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
// Where the interrupted registers are, from the stack pointer at that code.
#define ARCH_SIGNAL_PC offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define ARCH_SIGNAL_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define ARCH_SIGNAL_FP offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])
#define ARCH_SIGNAL_LINK ARCH_SIGNAL_PC

static inline uintptr_t arch_code_address(uintptr_t return_address) {
    return return_address;
}

// Where the function of a context from makecontext will return to.
static inline uintptr_t arch_context_exit(const ucontext_t *context) {
    return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

// Whether the thread's latest fault was at this address, in the context that a handler is given.
static inline bool arch_faulted_at(const ucontext_t *context, uintptr_t address) {
    enum { PAGE_FAULT = 14 };
    return context->uc_mcontext.gregs[REG_TRAPNO] == PAGE_FAULT &&
           (uintptr_t)context->uc_mcontext.gregs[REG_CR2] == address;
}

// glibc's record of a thread has its own address in its first and third words.
static inline bool arch_thread_is_libcs(void) {
    uintptr_t first, third;
    __asm__ volatile("mov %%fs:0, %0; mov %%fs:16, %1" : "=r"(first), "=r"(third));
    return first && first == third;
}

static inline void arch_spin_hint(void) {
    __builtin_ia32_pause();
}

#elif defined(__aarch64__)

#ifdef __clang__
#error "Use gcc: on aarch64, clang's __builtin_dwarf_cfa is not the caller's stack pointer"
#endif

#define ARCH_UNWIND_LIBRARY "libunwind-aarch64.so.8"
#define ARCH_UNWIND_PC UNW_AARCH64_PC
#define ARCH_UNWIND_FP UNW_AARCH64_X29
#define ARCH_UNWIND_LINK UNW_AARCH64_X30
#define ARCH_SIGNING_OPCODE 0x2d // DW_CFA_AARCH64_negate_ra_state
#define ARCH_RECORD_ENDS_FRAME 0

// mov x8, #SYS_rt_sigreturn; svc #0
#define ARCH_SIGNAL_RETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4"
#define ARCH_SIGNAL_PC (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pc))
#define ARCH_SIGNAL_SP (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.sp))
#define ARCH_SIGNAL_FP (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[29]))
#define ARCH_SIGNAL_LINK (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[30]))

// Strips a pointer authentication code. xpaclri does nothing on a processor that has none.
static inline uintptr_t arch_code_address(uintptr_t return_address) {
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

static inline uintptr_t arch_context_exit(const ucontext_t *context) {
    return context->uc_mcontext.regs[30];
}

static inline bool arch_faulted_at(const ucontext_t *context, uintptr_t address) {
    return context->uc_mcontext.fault_address == address;
}

// Here Go has a register of its own, and its threads keep the pointer of the first.
static inline bool arch_thread_is_libcs(void) {
    return __builtin_thread_pointer();
}

static inline void arch_spin_hint(void) {
    __asm__ volatile("yield");
}

#else
#error "heaptally has not been ported to this processor"
#endif
