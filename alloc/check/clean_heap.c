// Keeps words that are no pointers of the program's from hiding a loss:
//
// - A block is zeroed, so it has nothing of its last owner's, who may have been jemalloc.
// - It has a byte to spare, so that a pointer to its end is not one to its neighbour.
// - When it is freed it waits in a quarantine, so that a dangling pointer leads to no new object.
// - The sampler's frames, which are full of its address, are wiped from the stack.
//
// The linker sends the library's calls of NAME to __wrap_NAME, and __real_NAME to the function
// itself. All of this runs inside malloc, and locks and sets errno only as jemalloc does.
#include "alloc/base/shim.h"
#include "alloc/check/notes.h"
#include "dump/base/count_of.h"

#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define WRAP(type, name, parameters) \
    __typeof__(name) __real_##name;  \
    __typeof__(name) __wrap_##name;  \
    type __wrap_##name parameters

enum { MALLOCX_ZERO = 0x40 };
#define LEAST_LARGE_BYTES (16 * KIB) // from here on jemalloc leaves room between blocks
#define MOST_MOVED_BYTES (64 * KIB)  // realloc leaves larger blocks to jemalloc

// A ring of slots for each range of sizes, so that together they hold at most 28 MiB.
static const struct ring {
    size_t most_bytes, first_slot, slot_count;
} RINGS[] = {{KIB, 0, 4096}, {64 * KIB, 4096, 128}, {2 * MIB, 4096 + 128, 8}};
_Static_assert(QUARANTINE_SLOTS == 4096 + 128 + 8, "the rings fill the quarantine");

static _Thread_local size_t positions[COUNT_OF(RINGS)];
static bool has_own_arenas; // which the program can discard, with our blocks in them

static size_t padded(size_t size) {
    return size + (size < LEAST_LARGE_BYTES);
}

WRAP(void *, je_calloc, (size_t count, size_t size)) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return __real_je_calloc(count, size);
    return __real_je_calloc(1, padded(total));
}

WRAP(void *, je_malloc, (size_t size)) {
    return __real_je_calloc(1, padded(size));
}

WRAP(void *, je_mallocx, (size_t size, int flags)) {
    return __real_je_mallocx(size, flags | MALLOCX_ZERO);
}

WRAP(void *, je_rallocx, (void *block, size_t size, int flags)) {
    return __real_je_rallocx(block, size, flags | MALLOCX_ZERO);
}

// Where this gives NULL, the real function is left to say why.
static void *allocate_aligned(size_t alignment, size_t size) {
    if (!alignment || (alignment & (alignment - 1)))
        return NULL;
    return __real_je_mallocx(padded(size), __builtin_ctzl(alignment) | MALLOCX_ZERO);
}

WRAP(void *, je_aligned_alloc, (size_t alignment, size_t size)) {
    return allocate_aligned(alignment, size) ?: __real_je_aligned_alloc(alignment, size);
}

WRAP(int, je_posix_memalign, (void **result, size_t alignment, size_t size)) {
    void *block = alignment >= sizeof(void *) ? allocate_aligned(alignment, size) : NULL;
    if (!block)
        return __real_je_posix_memalign(result, alignment, size);
    *result = block;
    return 0;
}

// Returns the block that it displaces, or NULL.
static void *put_in_slot(size_t slot, void *block) {
    return (void *)__atomic_exchange_n(&check_notes.quarantine[slot], (uintptr_t)block,
                                       __ATOMIC_ACQ_REL);
}

// Threads start at different slots, or each short one would displace the blocks of the last.
static void *quarantine(void *block) {
    static size_t thread_count;
    enum { SLOTS_BETWEEN_THREADS = 1597 };
    size_t size = sallocx(block, 0), number = 0;
    while (size > RINGS[number].most_bytes)
        if (++number == COUNT_OF(RINGS))
            return block;
    if (!positions[number])
        positions[number] =
            __atomic_add_fetch(&thread_count, 1, __ATOMIC_RELAXED) * SLOTS_BETWEEN_THREADS;
    const struct ring *ring = &RINGS[number];
    return put_in_slot(ring->first_slot + (positions[number]++ & (ring->slot_count - 1)), block);
}

WRAP(void, je_free, (void *block)) {
    __real_je_free(block && !SHARED(has_own_arenas) ? quarantine(block) : block);
}

// The size that the program gives lacks the spare byte.
WRAP(void, je_sdallocx, (void *block, __attribute__((unused)) size_t size, int flags)) {
    je_dallocx(block, flags);
}

// What a block has shrunk away from. It stops at a run of zeros, or a block that grows by small
// steps would cost all of its spare room at each.
static void wipe_tail(char *block, size_t size) {
    static const char ZEROS[512];
    for (size_t usable = sallocx(block, 0), step; size < usable; size += step) {
        step = usable - size < sizeof ZEROS ? usable - size : sizeof ZEROS;
        if (memcmp(block + size, ZEROS, step) == 0)
            return;
        memset(block + size, 0, step);
    }
}

WRAP(void *, je_realloc, (void *block, size_t size)) {
    if (!block)
        return __wrap_je_malloc(size);
    if (!size)
        return __real_je_realloc(block, size);
    size_t usable = sallocx(block, 0);
    bool fits = padded(size) <= usable && size >= usable / 2;
    if (!fits && usable <= MOST_MOVED_BYTES) {
        void *moved = __wrap_je_malloc(size);
        if (moved) {
            memcpy(moved, block, size < usable ? size : usable);
            __wrap_je_free(block);
        }
        return moved;
    }
    void *result = fits ? block : __wrap_je_rallocx(block, padded(size), 0);
    if (result)
        wipe_tail(result, size);
    return result;
}

static void note_control(const char *name) {
    if (strcmp(name, "arenas.create") == 0)
        SHARE(has_own_arenas, true);
}

WRAP(int, je_mallctl, (const char *name, void *old, size_t *old_size, void *value, size_t size)) {
    note_control(name);
    return __real_je_mallctl(name, old, old_size, value, size);
}

WRAP(int, je_mallctlnametomib, (const char *name, size_t *mib, size_t *length)) {
    note_control(name);
    return __real_je_mallctlnametomib(name, mib, length);
}

// No deeper than the sampler has just been.
__attribute__((noinline, no_stack_protector)) static void wipe_stack(void) {
    char frames[768];
    explicit_bzero(frames, sizeof frames);
#if defined(__x86_64__)
    // A later system call would pass these off as its arguments.
    __asm__ volatile("xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%esi, %%esi; xor %%edi, %%edi\n"
                     "xor %%r8d, %%r8d; xor %%r9d, %%r9d; xor %%r10d, %%r10d; xor %%r11d, %%r11d"
                     :
                     :
                     : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
#endif
}

WRAP(void, free_slowly, (void *pointer)) {
    __real_free_slowly(pointer);
    wipe_stack();
}

WRAP(void, sampler_consider, (void *pointer, size_t size, const struct registers *caller)) {
    __real_sampler_consider(pointer, size, caller);
    wipe_stack();
}

WRAP(void, sampler_end_resize,
     (struct ledger_sample * old, void *result, size_t size, const struct registers *caller)) {
    __real_sampler_end_resize(old, result, size, caller);
    wipe_stack();
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
