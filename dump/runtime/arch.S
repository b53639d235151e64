// See arch.h.
#include "dump/runtime/protections.inc"

#include <sys/syscall.h>

#define BEGIN(name) .globl name; .hidden name; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .text
#if defined(__x86_64__)

BEGIN(arch_system_call)
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    syscall
    ret
END(arch_system_call)

BEGIN(arch_clone)
    mov %rdx, %r9   // the kernel keeps this register for both threads
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 8(%rsi), %rsi
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined rip // a debugger's walk ends here
    xor %ebp, %ebp
    fninit
    movl $0x1f80, -4(%rsp) // every exception masked, and rounding to nearest
    ldmxcsr -4(%rsp)
    call *%r9
    xor %edi, %edi
    mov $SYS_exit, %eax
    syscall
END(arch_clone)

BEGIN(arch_call_on_stack)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    mov %rdi, %rsp
    call *%rsi
    leave
    .cfi_def_cfa rsp, 8
    ret
END(arch_call_on_stack)

BEGIN(sqrt)
    sqrtsd %xmm0, %xmm0
    ret
END(sqrt)

#elif defined(__aarch64__)

BEGIN(arch_system_call)
    mov x8, x0
    ldp x4, x5, [x1, 32]
    ldp x2, x3, [x1, 16]
    ldp x0, x1, [x1]
    svc 0
    ret
END(arch_system_call)

BEGIN(arch_clone)
    mov x9, x2     // the kernel keeps this register for both threads
    mov x8, x0
    ldr x4, [x1, 32]
    ldp x2, x3, [x1, 16]
    ldp x0, x1, [x1]
    svc 0
    cbz x0, 1f
    ret
1:  .cfi_undefined x30 // a debugger's walk ends here
    mov x29, 0
    msr fpcr, xzr
    blr x9
    mov x0, 0
    mov x8, SYS_exit
    svc 0
END(arch_clone)

BEGIN(arch_call_on_stack)
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x0
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
END(arch_call_on_stack)

BEGIN(sqrt)
    fsqrt d0, d0
    ret
END(sqrt)

#else
#error "heaptally has not been ported to this processor"
#endif

    .section .note.GNU-stack, "", %progbits
