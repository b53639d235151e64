// Takes a small object from the calling thread's cache, or puts one back, just as jemalloc's own
// fast paths would. Done in our entry points, that saves a jump and about as many instructions as
// the sampler's tests add. It is used only on x86-64, and only if cache_proof.c has shown that it
// leaves every byte of the thread's state as the linked jemalloc does.
//
// %fs:base(%rcx) must be the thread's count of allocated bytes. Both macros return from the
// function, or go to `miss` having changed no memory, with their argument still in %rdi. They
// overwrite %rax, %rdx, %rsi and %r8.

// jemalloc's fields, as offsets from that count. Its own names are in the comments. Whenever a
// thread needs more than the fast path, as when it is new or fills objects with junk, jemalloc sets
// both limits to 0.
#define RECENT_LEAVES (-392) // rtree_ctx.cache: 16 pairs of a key and a leaf of the page map
#define ALLOCATED 0          // thread_allocated
#define ALLOCATED_LIMIT 8    // thread_allocated_next_event_fast
#define FREED 16             // thread_deallocated
#define FREED_LIMIT 24       // thread_deallocated_next_event_fast
#define BINS 40              // tcache.bins: 24 bytes for each size class

// A bin is a stack of pointers that grows down. Its bounds are the low 16 bits of addresses.
#define BIN_TOP 0        // stack_head
#define BIN_REQUESTS 8   // tstats.nrequests
#define BIN_LOW_WATER 16 // low_bits_low_water: the emptiest that it has been of late
#define BIN_FULL 18      // low_bits_full

#define LARGEST_LOOKED_UP 4096 // sz_size2index_tab has the class of each multiple of 8 up to this
#define LEAF_BITS 30           // a leaf of the page map covers 1 GiB
#define PAGE_BITS 12
#define PAGE_IS_SLAB 1 // a page's entry has this bit if it holds small objects,
#define PAGE_CLASS 48  // and their class from this bit up

// For the class in %rax, gives the count of bytes with one more object in %rdx, and the bin in %rsi.
.macro count_and_find_bin base, count, limit, miss
    lea je_sz_index2size_tab(%rip), %rdx
    mov (%rdx, %rax, 8), %rdx
    add %fs:\base + \count(%rcx), %rdx
    cmp %fs:\base + \limit(%rcx), %rdx
    jae \miss
    lea (%rax, %rax, 2), %rax
    lea \base + BINS(%rcx, %rax, 8), %rsi
.endm

// An empty bin is at its low-water mark too, so one test finds both.
.macro take_from_cache base, miss
    cmp $LARGEST_LOOKED_UP, %rdi
    ja \miss
    lea 7(%rdi), %eax
    shr $3, %eax
    lea je_sz_size2index_tab(%rip), %rdx
    movzbl (%rdx, %rax), %eax
    count_and_find_bin \base, ALLOCATED, ALLOCATED_LIMIT, \miss
    mov %fs:BIN_TOP(%rsi), %r8
    cmp %fs:BIN_LOW_WATER(%rsi), %r8w
    je \miss
    mov (%r8), %rax
    add $8, %r8
    mov %r8, %fs:BIN_TOP(%rsi)
    mov %rdx, %fs:\base + ALLOCATED(%rcx)
    incq %fs:BIN_REQUESTS(%rsi)
    ret
.endm

// A null pointer is in no slab, so it misses. The object is stored before the top moves, so that a
// scan from outside never takes a stale pointer for a free object.
.macro put_in_cache base, miss
    mov %rdi, %rax // the low four bits of the leaf's number choose a pair, of 16 bytes
    shr $(LEAF_BITS - 4), %rax
    and $0xf0, %eax
    mov %rdi, %rdx // a key is the first address that its leaf covers
    and $-(1 << LEAF_BITS), %rdx
    cmp %fs:\base + RECENT_LEAVES(%rcx, %rax), %rdx
    jne \miss
    mov %fs:\base + RECENT_LEAVES + 8(%rcx, %rax), %rax
    xor %edi, %edx // what is left of the address picks the page in that leaf
    shr $PAGE_BITS, %edx
    mov (%rax, %rdx, 8), %rax
    test $PAGE_IS_SLAB, %al
    jz \miss
    shr $PAGE_CLASS, %rax
    count_and_find_bin \base, FREED, FREED_LIMIT, \miss
    mov %fs:BIN_TOP(%rsi), %rax
    cmp %fs:BIN_FULL(%rsi), %ax
    je \miss
    sub $8, %rax
    mov %rdi, (%rax)
    mov %rax, %fs:BIN_TOP(%rsi)
    mov %rdx, %fs:\base + FREED(%rcx)
    ret
.endm
