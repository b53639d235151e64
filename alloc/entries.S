// The entry points that programs call most. In assembly each test can branch straight into
// jemalloc; a C compiler adds a jump, which costs a tight loop 3 to 5%.
//
// Anything unusual jumps to the C function NAME_slowly with the stack as the caller left it, and
// with the countdown as it was.
#include "sampler/address_filter.h"

.macro entry name
    .globl \name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

// Two names for one function.
.macro begin name, other
    .p2align 5
    .cfi_startproc
    entry \name
    .ifnb \other
    entry \other
    .endif
.endm

.macro finish name, other
    .cfi_endproc
    end \name
    .ifnb \other
    end \other
    .endif
.endm

    .text

// "Above" if the allocation is passed over.
.macro count_down size
    mov sampler_countdown@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
.endm

.macro undo_count_down size
    add \size, %fs:(%rax)
.endm

// "Equal" if the pointer in the first argument was surely not sampled.
.macro test_filter
    imul $FILTER_MULTIPLIER, %rdi, %rax
    mov address_filter(%rip), %rcx
    shr $FILTER_SHIFT, %rax
    and (%rcx), %eax
    cmpb $0, FILTER_CELLS_OFFSET(%rcx, %rax)
.endm

begin malloc
    count_down %rdi
    ja je_malloc
    undo_count_down %rdi
    jmp malloc_slowly
finish malloc

// Also operator delete(void *).
begin free, _ZdlPv
    entry _ZdaPv
    test_filter
    je je_free
    jmp free_slowly
    end _ZdaPv
finish free, _ZdlPv

// A product that overflows counts down some other number, which biases nothing: the call fails.
begin calloc
    mov %rdi, %rcx
    imul %rsi, %rcx
    count_down %rcx
    ja je_calloc
    undo_count_down %rcx
    jmp calloc_slowly
finish calloc

begin realloc
    test_filter
    jne realloc_slowly
    count_down %rsi
    jbe 1f
    push %rsi
    .cfi_adjust_cfa_offset 8
    call je_realloc
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz realloc_gave_null
    ret
1:  undo_count_down %rsi
    jmp realloc_slowly
finish realloc

// As in the C library, it goes through the program's realloc, which may not be ours.
begin reallocarray
    mov %rdx, %rax
    mul %rsi
    mov %rax, %rsi
    jno realloc@PLT
    mov $-1, %rdi
    jmp realloc_gave_null
finish reallocarray

// operator new(size_t) and new[]
begin _Znwm, _Znam
    count_down %rdi
    jbe 1f
    push %rdi
    .cfi_adjust_cfa_offset 8
    call je_malloc
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz new_slowly
    ret
1:  undo_count_down %rdi
    jmp new_slowly
finish _Znwm, _Znam

// operator delete(void *, size_t) and delete[]
begin _ZdlPvm, _ZdaPvm
    xor %edx, %edx
    test %rdi, %rdi
    jz 1f
    test_filter
    je je_sdallocx
    jmp sdallocx
1:  ret
finish _ZdlPvm, _ZdaPvm

    .section .note.GNU-stack, "", @progbits
