// The entry points that programs call most. In assembly each test can branch straight to where the
// call goes on; a C compiler adds a jump, which costs a tight loop 3 to 5%.
//
// Anything unusual jumps to the C function NAME_slowly with the stack as the caller left it, and
// with the countdown as it was.
#include "alloc/base/allocator.h"
#include "dump/runtime/protections.inc"
#include "sampler/heap/address_filter.h"

// A program that wraps malloc reaches the C library's under the __libc_ names. Those need more
// care where the next malloc may be such a wrapper, and alloc/own/exports.c has them.
#ifdef OWN_MALLOC
#define ALIAS(name) hook_##name
#else
#include "alloc/jemalloc/proof.h" // written by probe.c
#define ALIAS(name) __libc_##name
#endif

#if defined(__x86_64__)
#include "alloc/steps_x86_64.inc"
#elif defined(__aarch64__)
#include "alloc/steps_aarch64.inc"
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

// operators.c explains lowest_fast_delete, and fast_new_allocator below.
.macro new_from_cache
    cmpq $0, lowest_fast_delete(%rip)
    jne 2f
    try_cache take_from_cache, 2f
2:
.endm

#elif defined(OWN_MALLOC)

.macro malloc_or slowly
    unless_passed_over FIRST, \slowly, go_through next_malloc
.endm

.macro free_or slowly
    test_filter
    if_unequal \slowly
    go_through next_free
.endm

.macro new_from_cache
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
    BRANCH_TARGET
.endm

.macro finish names:vararg
    .cfi_endproc
    .irp name, \names
    .size \name, . - \name
    .endr
.endm

    .text

begin malloc, ALIAS(malloc)
    malloc_or malloc_slowly
finish malloc, ALIAS(malloc)

begin free, ALIAS(free), cfree
    free_or free_slowly
finish free, ALIAS(free), cfree

// A product that overflows counts down some other number, which biases nothing: the call fails.
begin calloc, ALIAS(calloc)
    multiply_arguments
    if_passed_over PRODUCT, BENEATH(calloc)
    go_to calloc_slowly
finish calloc, ALIAS(calloc)

begin realloc, ALIAS(realloc)
    test_filter
    if_unequal realloc_slowly
    unless_passed_over SECOND, realloc_slowly, \
        call_and_check SECOND, call_function, BENEATH(realloc), realloc_gave_null
finish realloc, ALIAS(realloc)

// As in the C library, these go through the program's realloc and free, which may not be ours.
begin reallocarray
    multiply_into_second
    go_to PROGRAM_REALLOC
finish reallocarray

begin free_sized, free_aligned_sized
    go_to PROGRAM_FREE
finish free_sized, free_aligned_sized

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
