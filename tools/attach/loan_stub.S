// What a borrowed thread runs. The command copies it into the padding after a file's code, and starts
// it with rbx and rsp at the block of loan_layout.h.
//
// It needs nothing more of the command, which may be killed at any moment: it undoes all that it
// does, and goes back to where the thread was. A command that is alive stops it at the three marks.
#include "tools/attach/loan_layout.h"

#include <sys/syscall.h>

#define STACK_BYTES (256 * 1024) // with the vector registers at the bottom
#define SAVED_STATE 0x800ff      // for xsave: all but the protection keys and AMX's tiles

.macro system_call number
    mov $\number, %eax
    syscall
.endm

.macro export name
    .globl \name
    .hidden \name
\name:
.endm

.macro mark name
    system_call __NR_getpid
    export \name
.endm

.macro change_signal_mask how, set
    mov $\how, %edi
    lea \set(%rbx), %rsi
    xor %edx, %edx
    mov $8, %r10d
    system_call __NR_rt_sigprocmask
.endm

.macro vector_registers instruction
    mov $SAVED_STATE, %eax
    xor %edx, %edx
    \instruction (%r12)
.endm

    .section .rodata
export loan_stub
    change_signal_mask 0, LOAN_BLOCKED // SIG_BLOCK
    xor %edi, %edi
    mov $STACK_BYTES, %esi
    mov $3, %edx     // PROT_READ | PROT_WRITE
    mov $0x22, %r10d // MAP_PRIVATE | MAP_ANONYMOUS
    or $-1, %r8
    xor %r9d, %r9d
    system_call __NR_mmap
    test %rax, %rax
    js .Lend
    mov %rax, %r12
    vector_registers xsave64
    lea STACK_BYTES(%r12), %rsp

    // r13 points at errno. r14 and r15 keep that, and any message that dlerror has yet to give.
    call *LOAN_ERRNO_LOCATION(%rbx)
    mov %rax, %r13
    mov (%r13), %r14d
    add LOAN_DLERROR_OFFSET(%rbx), %rax
    xor %r15d, %r15d
    xchg %r15, (%rax)

    // dlopen must not wait for the loader's locks: their holder may be waiting for this thread. Nor
    // may this thread have held one already. rbp is the offset of the next.
    xor %ebp, %ebp
1:  mov LOAN_LOCKS(%rbx), %rdi
    add %rbp, %rdi
    call *LOAN_TRYLOCK(%rbx)
    test %eax, %eax
    jnz .Lunlock
    add $LOADER_LOCK_BYTES, %ebp
    mov LOAN_LOCKS(%rbx), %rax
    cmpl $1, 4 - LOADER_LOCK_BYTES(%rax, %rbp) // its count
    jne .Lunlock
    cmp $LOADER_LOCK_COUNT * LOADER_LOCK_BYTES, %ebp
    jb 1b

    // Only the first file's name starts with "lib", by which readers know the library.
    lea LOAN_FILE_NAME(%rbx), %rdi
    xor %edx, %edx
1:  cmp LOAN_FILE_COUNT(%rbx), %edx
    jae 2f
    mov $1, %esi // MFD_CLOEXEC
    system_call __NR_memfd_create
    mov %eax, LOAN_FILES(%rbx, %rdx, 4)
    lea LOAN_FILE_NAME + 3(%rbx), %rdi
    inc %edx
    jmp 1b
2:  mark loan_mark_files
    cmpb $0, LOAN_IS_READY(%rbx)
    je .Lclose

    mov LOAN_ATTACH_FUNCTION(%rbx), %rax
    test %rax, %rax
    jnz 2f
    lea LOAN_FIRST_PATH(%rbx), %rdi
    mov $2, %esi // RTLD_NOW
    call *LOAN_DLOPEN(%rbx)
    test %rax, %rax
    jz 1f
    mov %rax, %rdi
    lea LOAN_FUNCTION_NAME(%rbx), %rsi
    call *LOAN_DLSYM(%rbx)
    test %rax, %rax
    jnz 2f
1:  mov LOAN_DLERROR(%rbx), %rax
2:  lea LOAN_REQUEST(%rbx), %rdi
    call *%rax
    mov %rax, %rdi
    mark loan_mark_result
    call *LOAN_DLERROR(%rbx) // the second call frees what the first gave
    call *LOAN_DLERROR(%rbx)

.Lclose:
    mov LOAN_FILE_COUNT(%rbx), %edx
1:  dec %edx
    js .Lunlock
    mov LOAN_FILES(%rbx, %rdx, 4), %edi
    system_call __NR_close
    jmp 1b

.Lunlock:
    sub $LOADER_LOCK_BYTES, %ebp
    js 1f
    mov LOAN_LOCKS(%rbx), %rdi
    add %rbp, %rdi
    call *LOAN_UNLOCK(%rbx)
    jmp .Lunlock
1:  mov LOAN_DLERROR_OFFSET(%rbx), %rax
    mov %r15, (%r13, %rax)
    mov %r14d, (%r13)
    mov %rbx, %rsp
    vector_registers xrstor64
    mov %r12, %rdi
    mov $STACK_BYTES, %esi
    system_call __NR_munmap
.Lend:
    mark loan_mark_end

    // The command is gone. A signal that came meanwhile must still end the call that the thread was
    // in, or an event loop would sleep through it. ppoll lets it in, and tells.
    cmpb $0, LOAN_ENDS_AT_SIGNAL(%rbx)
    je 1f
    xor %edi, %edi
    xor %esi, %esi
    lea LOAN_NO_TIME(%rbx), %rdx
    lea LOAN_USUAL_MASK(%rbx), %r10
    mov $8, %r8d
    system_call __NR_ppoll
    test %rax, %rax
    jz 1f
    mov %rax, LOAN_REGISTERS(%rbx)
    addq $SYSCALL_BYTES, LOAN_PC(%rbx)
1:  change_signal_mask 2, LOAN_USUAL_MASK // SIG_SETMASK
    lea LOAN_REGISTERS(%rbx), %rsp
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\register
    .endr
    popfq
    ret $RED_ZONE_BYTES
export loan_stub_end

    .section .note.GNU-stack, "", %progbits
