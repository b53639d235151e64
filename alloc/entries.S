// The entry points that programs call most. In assembly each test can branch straight into
// jemalloc; a C compiler adds a jump, which costs a tight loop 3 to 5%.
//
// Anything unusual jumps to the C function NAME_slowly with the stack as the caller left it, and
// with the countdown as it was.
#include "alloc/jemalloc/proof.h" // written by probe.c
#include "sampler/heap/address_filter.h"

#if defined(__x86_64__)

#define FIRST %rdi
#define SECOND %rsi
#define PRODUCT %rcx
#define PROGRAM_REALLOC realloc@PLT
#define PROGRAM_FREE free@PLT

.macro go_to target
    jmp \target
.endm

// Goes to `target` if an allocation of this size is passed over.
.macro if_passed_over size, target
    mov sampler_countdown@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
    ja \target
    add \size, %fs:(%rax)
.endm

// Sets "equal" if the first argument was surely not sampled.
.macro test_filter
    imul $FILTER_MULTIPLIER, %rdi, %rax
    mov address_filter(%rip), %rcx
    shr $FILTER_SHIFT, %rax
    and FILTER_MASK_OFFSET(%rcx), %eax
    cmpb $0, (%rcx, %rax)
.endm

.macro if_equal target
    je \target
.endm

.macro if_unequal target
    jne \target
.endm

.macro multiply_arguments
    mov %rdi, PRODUCT
    imul %rsi, PRODUCT
.endm

.macro call_function function
    call \function
.endm

.macro call_through pointer
    call *\pointer(%rip)
.endm

// The same test the other way about: an allocation that is passed over goes on with `rest`, a macro
// with its arguments, which does not come back.
.macro unless_passed_over size, target, rest:vararg
    mov sampler_countdown@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
    jbe 1f
    \rest
1:  add \size, %fs:(%rax)
    jmp \target
.endm

// For a call whose result needs a look; `how` is call_function or call_through. It returns that
// result, or goes to `failed` with the size as the first argument.
.macro call_and_check size, how, function, failed
    push \size
    .cfi_adjust_cfa_offset 8
    \how \function
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz \failed
    ret
.endm

// The second argument times the third, or the largest size if that overflows.
.macro multiply_into_second
    mov %rdx, %rax
    mul %rsi
    sbb %rsi, %rsi
    or %rax, %rsi
.endm

.macro if_first_is_below variable, target
    cmp \variable(%rip), %rdi
    jb \target
.endm

#elif defined(__aarch64__)

#define FIRST x0
#define SECOND x1
#define PRODUCT x12
#define PROGRAM_REALLOC realloc
#define PROGRAM_FREE free

.macro go_to target
    b \target
.endm

// A conditional branch cannot reach across jemalloc, so each skips over a plain one.
.macro if_passed_over size, target
    adrp x9, :gottprel:sampler_countdown
    ldr x9, [x9, #:gottprel_lo12:sampler_countdown]
    mrs x10, tpidr_el0
    ldr x11, [x10, x9]
    subs x11, x11, \size
    b.ls 8f
    str x11, [x10, x9]
    b \target
8:
.endm

.macro load_variable variable
    adrp x9, \variable
    ldr x9, [x9, #:lo12:\variable]
.endm

// The reads of the mask and the cell depend on the filter's address, which keeps them in order.
.macro test_filter
    load_variable address_filter
    mov x10, #(FILTER_MULTIPLIER & 0xffff)
    movk x10, #(FILTER_MULTIPLIER >> 16), lsl #16
    mul x10, x0, x10
    ldur x11, [x9, #FILTER_MASK_OFFSET]
    and x10, x11, x10, lsr #FILTER_SHIFT
    ldrb w10, [x9, x10]
    cmp w10, #0
.endm

.macro if_equal target
    b.ne 8f
    b \target
8:
.endm

.macro if_unequal target
    b.eq 8f
    b \target
8:
.endm

.macro multiply_arguments
    mul PRODUCT, x0, x1
.endm

.macro call_function function
    bl \function
.endm

.macro call_through pointer
    load_variable \pointer
    blr x9
.endm

.macro unless_passed_over size, target, rest:vararg
    if_passed_over \size, 1f
    b \target
1:  \rest
.endm

.macro call_and_check size, how, function, failed
    stp \size, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    .cfi_offset x30, -8
    \how \function
    ldp x1, x30, [sp], #16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x30
    cbz x0, 2f
    ret
2:  mov x0, x1
    b \failed
.endm

.macro multiply_into_second
    umulh x9, x1, x2
    mul x1, x1, x2
    cmp x9, #0
    csinv x1, x1, xzr, eq
.endm

.macro if_first_is_below variable, target
    load_variable \variable
    cmp x0, x9
    b.hs 8f
    b \target
8:
.endm

#endif

// What malloc, free and operator new do for a call that the sampler has no interest in. Where the
// build has proved how, they first try the thread's cache themselves.
#ifdef JEMALLOC_CACHE_BASE
#include "alloc/jemalloc/thread_cache.inc"

.macro try_cache action, miss
    mov je_tsd_tls@gottpoff(%rip), %rcx
    \action JEMALLOC_CACHE_BASE, \miss
.endm

.macro malloc_or slowly
    unless_passed_over FIRST, \slowly, try_cache take_from_cache, je_malloc
.endm

.macro free_or slowly
    test_filter
    if_unequal \slowly
    try_cache put_in_cache, je_free
.endm

.macro new_from_cache
    cmpq $0, lowest_fast_delete(%rip)
    jne 2f
    try_cache take_from_cache, 2f
2:
.endm

#else

.macro malloc_or slowly
    if_passed_over FIRST, je_malloc
    go_to \slowly
.endm

.macro free_or slowly
    test_filter
    if_equal je_free
    go_to \slowly
.endm

.macro new_from_cache
.endm

#endif

// A function can have several names.
.macro begin names:vararg
    .p2align 5
    .cfi_startproc
    .irp name, \names
    .globl \name
    .type \name, %function
\name:
    .endr
.endm

.macro finish names:vararg
    .cfi_endproc
    .irp name, \names
    .size \name, . - \name
    .endr
.endm

    .text

// A program that wraps malloc reaches the C library's under the __libc_ names.
begin malloc, __libc_malloc
    malloc_or malloc_slowly
finish malloc, __libc_malloc

begin free, __libc_free, cfree
    free_or free_slowly
finish free, __libc_free, cfree

// A product that overflows counts down some other number, which biases nothing: the call fails.
begin calloc, __libc_calloc
    multiply_arguments
    if_passed_over PRODUCT, je_calloc
    go_to calloc_slowly
finish calloc, __libc_calloc

begin realloc, __libc_realloc
    test_filter
    if_unequal realloc_slowly
    unless_passed_over SECOND, realloc_slowly, \
        call_and_check SECOND, call_function, je_realloc, realloc_gave_null
finish realloc, __libc_realloc

// As in the C library, these go through the program's realloc and free, which may not be ours.
begin reallocarray
    multiply_into_second
    go_to PROGRAM_REALLOC
finish reallocarray

begin free_sized, free_aligned_sized
    go_to PROGRAM_FREE
finish free_sized, free_aligned_sized

// operators.c explains fast_new_allocator and lowest_fast_delete.

.macro new_or slowly
    new_from_cache
    call_and_check FIRST, call_through, fast_new_allocator, \slowly
.endm

.macro operator_new name, slowly
begin \name
    unless_passed_over FIRST, \slowly, new_or \slowly
finish \name
.endm

.macro operator_delete name, slowly
begin \name
    if_first_is_below lowest_fast_delete, \slowly
    free_or \slowly
finish \name
.endm

operator_new _Znwm, new_one_slowly
operator_new _Znam, new_array_slowly
operator_delete _ZdlPv, delete_one_slowly
operator_delete _ZdaPv, delete_array_slowly
operator_delete _ZdlPvm, delete_sized_slowly
operator_delete _ZdaPvm, delete_array_sized_slowly

    .section .note.GNU-stack, "", %progbits
