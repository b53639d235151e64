// The macros of thread_cache.inc as functions, for cache_proof.c to try. Their second argument is
// the distance from the thread pointer to jemalloc's count of allocated bytes. Elsewhere than on
// x86-64 there are none.
#if defined(__x86_64__)
#include "alloc/jemalloc/thread_cache.inc"

    .weak je_sz_size2index_tab, je_sz_index2size_tab
    .hidden je_sz_size2index_tab, je_sz_index2size_tab
    .globl try_take, try_put
    .text

try_take:
    mov %rsi, %rcx
    take_from_cache 0, missed

try_put:
    mov %rsi, %rcx
    put_in_cache 0, missed

missed:
    xor %eax, %eax
    ret
#endif

    .section .note.GNU-stack, "", %progbits
