// The functions through which programs allocate and free, in the allocators that we know. A missing
// allocation is only unseen, but a missing free is a false leak. That is why mimalloc's mi_heap_*
// are left out: what they allocate can end with no call of any free.
#pragma once

// What a function's arguments mean. None has more than four, and each fits a register.
enum entry_shape {
    SHAPE_FREE,            // (pointer)
    SHAPE_RESIZE,          // (pointer, size)
    SHAPE_RESIZE_PRODUCT,  // (pointer, count, size)
    SHAPE_RESIZE_IN_PLACE, // (pointer, size, extra), which returns the size that it has now
    SHAPE_SIZE_FIRST,      // (size)
    SHAPE_SIZE_SECOND,     // (alignment, size)
    SHAPE_PRODUCT,         // (count, size)
    SHAPE_POSIX_MEMALIGN,  // (&pointer, alignment, size), which returns an errno
    SHAPE_STRING,          // returns a copy of one
};

struct allocator_entry {
    const char *name;
    enum entry_shape shape;
};

// clang-format off
#define STANDARD_ENTRIES(prefix) \
    {prefix "free", SHAPE_FREE}, {prefix "cfree", SHAPE_FREE}, {prefix "free_sized", SHAPE_FREE}, \
    {prefix "free_aligned_sized", SHAPE_FREE}, {prefix "realloc", SHAPE_RESIZE}, \
    {prefix "reallocf", SHAPE_RESIZE}, {prefix "reallocarray", SHAPE_RESIZE_PRODUCT}, \
    {prefix "malloc", SHAPE_SIZE_FIRST}, {prefix "valloc", SHAPE_SIZE_FIRST}, \
    {prefix "pvalloc", SHAPE_SIZE_FIRST}, {prefix "calloc", SHAPE_PRODUCT}, \
    {prefix "memalign", SHAPE_SIZE_SECOND}, {prefix "aligned_alloc", SHAPE_SIZE_SECOND}, \
    {prefix "posix_memalign", SHAPE_POSIX_MEMALIGN}

#define JEMALLOC_ENTRIES(prefix) \
    {prefix "dallocx", SHAPE_FREE}, {prefix "sdallocx", SHAPE_FREE}, \
    {prefix "rallocx", SHAPE_RESIZE}, {prefix "xallocx", SHAPE_RESIZE_IN_PLACE}, \
    {prefix "mallocx", SHAPE_SIZE_FIRST}

// `form` is the part of a C++ operator's name that tells one object from an array.
#define NEW_ENTRIES(form) \
    {form "m", SHAPE_SIZE_FIRST}, {form "mRKSt9nothrow_t", SHAPE_SIZE_FIRST}, \
    {form "mSt11align_val_t", SHAPE_SIZE_FIRST}, \
    {form "mSt11align_val_tRKSt9nothrow_t", SHAPE_SIZE_FIRST}

#define DELETE_ENTRIES(form) \
    {form "Pv", SHAPE_FREE}, {form "Pvm", SHAPE_FREE}, {form "PvRKSt9nothrow_t", SHAPE_FREE}, \
    {form "PvSt11align_val_t", SHAPE_FREE}, {form "PvmSt11align_val_t", SHAPE_FREE}, \
    {form "PvSt11align_val_tRKSt9nothrow_t", SHAPE_FREE}

#define TCMALLOC_OPERATORS(new, delete) \
    {new, SHAPE_SIZE_FIRST}, {new "_nothrow", SHAPE_SIZE_FIRST}, {new "_aligned", SHAPE_SIZE_FIRST}, \
    {new "_aligned_nothrow", SHAPE_SIZE_FIRST}, {delete, SHAPE_FREE}, {delete "_sized", SHAPE_FREE}, \
    {delete "_nothrow", SHAPE_FREE}, {delete "_aligned", SHAPE_FREE}, \
    {delete "_sized_aligned", SHAPE_FREE}, {delete "_aligned_nothrow", SHAPE_FREE}

static const struct allocator_entry ALLOCATOR_ENTRIES[] = {
    STANDARD_ENTRIES(""), JEMALLOC_ENTRIES(""),
    NEW_ENTRIES("_Znw"), NEW_ENTRIES("_Zna"), DELETE_ENTRIES("_Zdl"), DELETE_ENTRIES("_Zda"),
    STANDARD_ENTRIES("je_"), JEMALLOC_ENTRIES("je_"),
    STANDARD_ENTRIES("_rjem_"), JEMALLOC_ENTRIES("_rjem_"), // in Rust programs
    STANDARD_ENTRIES("tc_"), {"tc_malloc_skip_new_handler", SHAPE_SIZE_FIRST},
    TCMALLOC_OPERATORS("tc_new", "tc_delete"), TCMALLOC_OPERATORS("tc_newarray", "tc_deletearray"),
    STANDARD_ENTRIES("mi_"),
    {"mi_free_size", SHAPE_FREE}, {"mi_free_aligned", SHAPE_FREE}, {"mi_free_size_aligned", SHAPE_FREE},
    {"mi_realloc_aligned", SHAPE_RESIZE}, {"mi_realloc_aligned_at", SHAPE_RESIZE},
    {"mi_rezalloc", SHAPE_RESIZE}, {"mi_rezalloc_aligned", SHAPE_RESIZE},
    {"mi_new_realloc", SHAPE_RESIZE}, {"mi_new_reallocn", SHAPE_RESIZE_PRODUCT},
    {"mi_reallocn", SHAPE_RESIZE_PRODUCT}, {"mi_recalloc", SHAPE_RESIZE_PRODUCT},
    {"mi_zalloc", SHAPE_SIZE_FIRST}, {"mi_malloc_small", SHAPE_SIZE_FIRST},
    {"mi_zalloc_small", SHAPE_SIZE_FIRST}, {"mi_malloc_aligned", SHAPE_SIZE_FIRST},
    {"mi_zalloc_aligned", SHAPE_SIZE_FIRST}, {"mi_new", SHAPE_SIZE_FIRST},
    {"mi_new_nothrow", SHAPE_SIZE_FIRST}, {"mi_new_aligned", SHAPE_SIZE_FIRST},
    {"mi_new_aligned_nothrow", SHAPE_SIZE_FIRST}, {"mi_new_n", SHAPE_PRODUCT},
    {"mi_mallocn", SHAPE_PRODUCT}, {"mi_calloc_aligned", SHAPE_PRODUCT},
    {"mi_strdup", SHAPE_STRING}, {"mi_strndup", SHAPE_STRING},
    {"strdup", SHAPE_STRING}, {"strndup", SHAPE_STRING},
};
// clang-format on
