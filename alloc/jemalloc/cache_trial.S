// The macros of thread_cache.inc as functions, for cache_proof.c to try. Their second argument is
// the base, which the library has as a constant. Elsewhere than on x86-64 there are none.
#if defined(__x86_64__)
#include "alloc/jemalloc/thread_cache.inc"

    // A jemalloc that lacks one of these must still link, and then fail the trial.
    .weak je_tsd_tls, je_sz_size2index_tab, je_sz_index2size_tab
    .globl try_take, try_put
    .text

try_take:
    mov je_tsd_tls@gottpoff(%rip), %rcx
    add %rsi, %rcx
    take_from_cache 0, missed

// This returns the bin's new top, which the macro leaves in %rax.
try_put:
    mov je_tsd_tls@gottpoff(%rip), %rcx
    add %rsi, %rcx
    put_in_cache 0, missed

missed:
    xor %eax, %eax
    ret
#endif

    .section .note.GNU-stack, "", %progbits
