// C++'s operator new and delete, under their linker names. entries.S has the fast halves of the
// commonest six.
//
// As a rule each goes straight to the allocator. But the standard builds them on one another, and
// all on malloc, and a program that replaces some relies on that: its operator delete must also get
// what the sized form is given. In such a program ours only forward.
//
// The size that delete is given goes unused, though it would save jemalloc a look-up. It is wrong
// when an object is deleted through a base class with no virtual destructor. glibc ignores it, so
// such programs work there, and they would corrupt jemalloc's heap.
#include "alloc/operators.h"

#include "alloc/base/shim.h"
#include "alloc/cxx_runtime.h"
#include "dump/base/count_of.h"
#include "sampler/os/loaded_symbols.h"

#include <stdlib.h>

#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"

// clang-format off
// Each row has an operator's name here and for the linker, its parameters and arguments, what it
// does as a rule, and what the standard has it do. `tag` is a reference to std::nothrow.
#define NEW_IN_ASSEMBLY(EACH) \
    EACH(new_one, "_Znwm", (size_t size), (size), NEW_OR_THROW(0), NEW_OR_THROW(0)) \
    EACH(new_array, "_Znam", (size_t size), (size), NEW_OR_THROW(0), new_one(size))

#define NEW_IN_C(EACH) \
    EACH(new_aligned, "_Znwm" ALIGNED, (size_t size, size_t alignment), (size, alignment), \
         NEW_OR_THROW(alignment), NEW_OR_THROW(alignment)) \
    EACH(new_array_aligned, "_Znam" ALIGNED, (size_t size, size_t alignment), (size, alignment), \
         NEW_OR_THROW(alignment), new_aligned(size, alignment)) \
    EACH(new_nothrow, "_Znwm" NOTHROW, (size_t size, void *tag), (size, tag), \
         NEW_OR_NULL(new_nothrow, 0), NEW_CATCHING(new_nothrow, 0)) \
    EACH(new_array_nothrow, "_Znam" NOTHROW, (size_t size, void *tag), (size, tag), \
         NEW_OR_NULL(new_array_nothrow, 0), NEW_CATCHING(new_array_nothrow, 0)) \
    EACH(new_aligned_nothrow, "_Znwm" ALIGNED NOTHROW, (size_t size, size_t alignment, void *tag), \
         (size, alignment, tag), NEW_OR_NULL(new_aligned_nothrow, alignment), \
         NEW_CATCHING(new_aligned_nothrow, alignment)) \
    EACH(new_array_aligned_nothrow, "_Znam" ALIGNED NOTHROW, (size_t size, size_t alignment, void *tag), \
         (size, alignment, tag), NEW_OR_NULL(new_array_aligned_nothrow, alignment), \
         NEW_CATCHING(new_array_aligned_nothrow, alignment))

#define DELETE_IN_ASSEMBLY(EACH) \
    EACH(delete_one, "_ZdlPv", (void *object), (object), free_slowly(object), free(object)) \
    EACH(delete_array, "_ZdaPv", (void *object), (object), free_slowly(object), delete_one(object)) \
    EACH(delete_sized, "_ZdlPvm", (void *object, size_t size), (object, size), \
         free_slowly(object), delete_one(object)) \
    EACH(delete_array_sized, "_ZdaPvm", (void *object, size_t size), (object, size), \
         free_slowly(object), delete_array(object))

#define DELETE_IN_C(EACH) \
    EACH(delete_nothrow, "_ZdlPv" NOTHROW, (void *object, void *tag), (object, tag), \
         free_slowly(object), delete_one(object)) \
    EACH(delete_array_nothrow, "_ZdaPv" NOTHROW, (void *object, void *tag), (object, tag), \
         free_slowly(object), delete_array(object)) \
    EACH(delete_aligned, "_ZdlPv" ALIGNED, (void *object, size_t alignment), (object, alignment), \
         free_slowly(object), free(object)) \
    EACH(delete_array_aligned, "_ZdaPv" ALIGNED, (void *object, size_t alignment), (object, alignment), \
         free_slowly(object), delete_aligned(object, alignment)) \
    EACH(delete_aligned_nothrow, "_ZdlPv" ALIGNED NOTHROW, (void *object, size_t alignment, void *tag), \
         (object, alignment, tag), free_slowly(object), delete_aligned(object, alignment)) \
    EACH(delete_array_aligned_nothrow, "_ZdaPv" ALIGNED NOTHROW, (void *object, size_t alignment, void *tag), \
         (object, alignment, tag), free_slowly(object), delete_array_aligned(object, alignment)) \
    EACH(delete_sized_aligned, "_ZdlPvm" ALIGNED, (void *object, size_t size, size_t alignment), \
         (object, size, alignment), free_slowly(object), delete_aligned(object, alignment)) \
    EACH(delete_array_sized_aligned, "_ZdaPvm" ALIGNED, (void *object, size_t size, size_t alignment), \
         (object, size, alignment), free_slowly(object), delete_array_aligned(object, alignment))

#define ALL_OPERATORS(EACH) NEW_IN_ASSEMBLY(EACH) NEW_IN_C(EACH) DELETE_IN_ASSEMBLY(EACH) DELETE_IN_C(EACH)
// clang-format on

#define NUMBER(function, ...) NUMBER_OF_##function,
enum { ALL_OPERATORS(NUMBER) OPERATOR_COUNT };
#define LINKER_NAME(function, linker_name, ...) linker_name,
static const char *const LINKER_NAMES[] = {ALL_OPERATORS(LINKER_NAME)};

static enum mode {
    UNDECIDED,
    DIRECT,     // the program replaces nothing, so each operator goes straight to the allocator
    FORWARDING, // each does what the standard library's would
} mode;

// In a forwarding program, the definition that ours hides, if one was loaded at start-up: the C++
// runtime's, or a replacement in one of the program's libraries.
static void *hidden_operators[OPERATOR_COUNT];

// entries.S has already counted the size down, and the malloc that it now goes to would do so
// again.
static void *decline(size_t size) {
    sampler_countdown += size;
    return NULL;
}

// These two keep entries.S off its fast paths until the mode is known to be DIRECT, with no test of
// the mode. Deleting an address below the first takes the slow path, and at first all are below it.
// A new tries the thread's cache only once the first is 0. Then it calls the second, and takes the
// slow path if that returns NULL, as at first it always does.
uintptr_t lowest_fast_delete = UINTPTR_MAX;
void *(*fast_new_allocator)(size_t) = decline;

// The next definition after ours. One in a library that has its own malloc too, such as a jemalloc
// that the program is linked with, is passed over: we stand in for the whole of that allocator.
static struct definition hidden_definition(const struct link_map *own, const char *name) {
    struct definition found = {.module = own};
    do
        found = found.module ? definition_from(found.module->l_next, name) : found;
    while (definition_in(found.module, "malloc").module);
    return found;
}

void operators_init(void) {
    static const char *const BUILT_ON[] = {"malloc", "aligned_alloc", "free"};
    if (__atomic_load_n(&mode, __ATOMIC_ACQUIRE) != UNDECIDED)
        return;
    const struct link_map *own = own_module();
    bool is_replaced = false;
    for (size_t i = 0; i < COUNT_OF(BUILT_ON); i++)
        is_replaced |= program_definition(BUILT_ON[i]).module != own;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        struct definition hidden = hidden_definition(own, LINKER_NAMES[i]);
        bool is_in_runtime = definition_in(hidden.module, CXX_GET_NEW_HANDLER).module != NULL;
        is_replaced |=
            program_definition(LINKER_NAMES[i]).module != own || (hidden.module && !is_in_runtime);
        hidden_operators[i] = definition_address(hidden);
    }
    __atomic_store_n(&mode, is_replaced ? FORWARDING : DIRECT, __ATOMIC_RELEASE);
    if (!is_replaced) {
        __atomic_store_n(&lowest_fast_delete, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&fast_new_allocator, BENEATH(malloc), __ATOMIC_RELAXED);
    }
}

static bool is_forwarding(void) {
    if (__builtin_expect(__atomic_load_n(&mode, __ATOMIC_ACQUIRE) == DIRECT, 1))
        return false;
    operators_init();
    return mode == FORWARDING;
}

// `alignment` is 0 in the forms that take none.
static void *try_new(size_t size, size_t alignment) {
    if (mode == DIRECT)
        return alignment ? BENEATH(aligned_alloc)(alignment, size) : BENEATH(malloc)(size);
    size = size ? size : 1;
    return alignment ? aligned_alloc(alignment, size) : malloc(size);
}

__attribute__((noinline, cold)) static void *retry_or_throw(size_t size, size_t alignment,
                                                            uintptr_t caller) {
    for (new_handler *handler; (handler = cxx_new_handler(caller));) {
        handler();
        void *result = try_new(size, alignment);
        if (result)
            return result;
    }
    cxx_throw_bad_alloc(caller);
}

static inline void *new_or_throw(size_t size, size_t alignment, const struct registers *caller) {
    bool is_candidate = mode == DIRECT && may_be_sampled(size);
    void *result = try_new(size, alignment);
    if (!result)
        result = retry_or_throw(size, alignment, caller->pc);
    return is_candidate ? count_allocation(result, size, caller) : result;
}

// A new-handler or a replaced operator may throw, and C cannot catch. The runtime's own nothrow
// form can: it calls the program's throwing one in a try block.
__attribute__((noinline, cold)) static void *new_catching(int number, size_t size, size_t alignment,
                                                          uintptr_t caller) {
    void *catching = cxx_runtime_operator(LINKER_NAMES[number], caller);
    char tag = 0;
    if (!catching)
        return mode == DIRECT ? NULL : try_new(size, alignment);
    __atomic_store_n(&hidden_operators[number], catching, __ATOMIC_RELAXED);
    return alignment ? ((void *(*)(size_t, size_t, void *))catching)(size, alignment, &tag)
                     : ((void *(*)(size_t, void *))catching)(size, &tag);
}

static inline void *new_or_null(int number, size_t size, size_t alignment,
                                const struct registers *caller) {
    bool is_candidate = may_be_sampled(size);
    void *result = try_new(size, alignment);
    if (result)
        return is_candidate ? count_allocation(result, size, caller) : result;
    return cxx_new_handler(caller->pc) ? new_catching(number, size, alignment, caller->pc) : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, declarators and lists
#define NEW_OR_THROW(alignment) new_or_throw(size, alignment, CALLER_REGISTERS())
#define NEW_OR_NULL(function, alignment) \
    new_or_null(NUMBER_OF_##function, size, alignment, CALLER_REGISTERS())
#define NEW_CATCHING(function, alignment) \
    new_catching(NUMBER_OF_##function, size, alignment, CALLER_REGISTERS()->pc)

// Calls to these names go to the program's definitions, as the names are exported.
#define DECLARE(type, function, linker_name, parameters, ...) \
    EXPORTED type function parameters __asm__(linker_name);
#define DECLARE_NEW(...) DECLARE(void *, __VA_ARGS__)
#define DECLARE_DELETE(...) DECLARE(void, __VA_ARGS__)

#define BODY(function, arguments, direct, standard)                                  \
    (!is_forwarding() ? direct                                                       \
     : hidden_operators[NUMBER_OF_##function]                                        \
         ? ((__typeof__(function) *)hidden_operators[NUMBER_OF_##function])arguments \
         : standard)
#define DEFINE_NEW(name, function, linker_name, parameters, ...) \
    ENTRY void *name parameters {                                \
        return BODY(function, __VA_ARGS__);                      \
    }
#define DEFINE_DELETE(name, function, linker_name, parameters, ...) \
    ENTRY void name parameters {                                    \
        BODY(function, __VA_ARGS__);                                \
    }
#define WHOLE_NEW(function, ...) DEFINE_NEW(function, function, __VA_ARGS__)
#define WHOLE_DELETE(function, ...) DEFINE_DELETE(function, function, __VA_ARGS__)
#define SLOW_NEW(function, ...)             \
    __typeof__(function) function##_slowly; \
    DEFINE_NEW(function##_slowly, function, __VA_ARGS__)
#define SLOW_DELETE(function, ...)          \
    __typeof__(function) function##_slowly; \
    DEFINE_DELETE(function##_slowly, function, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

NEW_IN_ASSEMBLY(DECLARE_NEW);
NEW_IN_C(DECLARE_NEW);
DELETE_IN_ASSEMBLY(DECLARE_DELETE);
DELETE_IN_C(DECLARE_DELETE);

NEW_IN_ASSEMBLY(SLOW_NEW);
NEW_IN_C(WHOLE_NEW);
DELETE_IN_ASSEMBLY(SLOW_DELETE);
DELETE_IN_C(WHOLE_DELETE);
