#include "alloc/own/counted.h"

#include "alloc/base/shim.h"
#include "alloc/own/visits.h"
#include "dump/base/count_of.h"
#include "sampler/heap/events.h"
#include "sampler/ledger/ledger.h"

#include <string.h>
#include <unwind.h>

// No allocator takes this much stack between one of its functions and the next.
#define DEEPEST_NESTING (32 * KIB)

// The frame of the thread's call_uncounted, or 0. A mere flag would stay set for good after a
// longjmp out of the allocator.
static _Thread_local uintptr_t outer_frame;

static inline bool is_nested(void) {
    return outer_frame - (uintptr_t)__builtin_frame_address(0) < DEEPEST_NESTING;
}

// The unwinder calls this as std::bad_alloc passes. A cleanup attribute would tie us to one libgcc.
__attribute__((used)) static _Unwind_Reason_Code leave_by_exception(void) {
    outer_frame = 0;
    return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) void *call_uncounted(uintptr_t first, uintptr_t second, uintptr_t third,
                                               uintptr_t fourth, entry_function *function) {
    __asm__(".cfi_personality 0x1b, leave_by_exception"); // 0x1b: as a distance of 4 bytes
    uint64_t countdown = sampler_countdown;
    uintptr_t outer = is_nested() ? outer_frame : 0;
    outer_frame = (uintptr_t)__builtin_frame_address(0);
    void *result = function(first, second, third, fourth);
    outer_frame = outer;
    sampler_countdown = countdown;
    return result;
}

static void *make_call(const struct entry_call *call) {
    const uintptr_t *arguments = call->arguments;
    return call_uncounted(arguments[0], arguments[1], arguments[2], arguments[3], call->function);
}

// A signal handler that has interrupted the sampler cannot end a sample. The `free` that we export
// is put off then, but a slot's cannot be, since a program may have several allocators. So the
// object is freed, and a note ends its sample later. A sample that another thread takes there
// meanwhile ends with it.
static struct late_end {
    void *link; // guard_defer_free's
    void *pointer;
} late_ends[512];

static void end_later(void *pointer) {
    ledger_set_flag(LEDGER_MISSED_NESTED);
    for (struct late_end *note = late_ends; note < late_ends + COUNT_OF(late_ends); note++)
        if (__atomic_compare_exchange_n(&note->pointer, &(void *){NULL}, pointer, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            guard_defer_free(note);
            return;
        }
}

void guard_finish_free(void *pointer) {
    struct late_end *note = pointer;
    if ((uintptr_t)note - (uintptr_t)late_ends < sizeof late_ends)
        sampler_release(__atomic_exchange_n(&note->pointer, NULL, __ATOMIC_RELEASE));
    else
        free_slowly(pointer);
}

static void count_free(void *pointer) {
    if (!pointer || !filter_may_hold(pointer) || !visit_begin())
        return;
    if (guard_is_inside())
        end_later(pointer);
    else
        sampler_release(pointer);
    visit_end();
}

static inline void count_new(void *pointer, size_t size, const struct registers *caller) {
    if (!pointer || sampler_passes_over(size) || is_nested() || !visit_begin())
        return;
    sampler_consider(pointer, size, caller);
    visit_end();
}

struct resized {
    void *result;
    void *pointer; // NULL if the object was freed
    size_t size;
    bool has_failed; // and so the old object lives on
};

static struct resized resize(const struct entry_call *call, enum entry_shape shape) {
    const uintptr_t *arguments = call->arguments;
    void *result = make_call(call);
    size_t size = arguments[1];
    if (shape == SHAPE_RESIZE_IN_PLACE) {
        size_t usable = (size_t)result;
        size_t most = size + arguments[2] < size ? SIZE_MAX : size + arguments[2];
        return (struct resized){result, (void *)arguments[0], usable < most ? usable : most,
                                usable < size};
    }
    if (shape == SHAPE_RESIZE_PRODUCT && __builtin_mul_overflow(size, arguments[2], &size))
        size = SIZE_MAX;
    return (struct resized){result, result, size, !result && size};
}

static void *count_resize(const struct entry_call *call, enum entry_shape shape,
                          const struct registers *caller) {
    void *pointer = (void *)call->arguments[0];
    if (!pointer || !filter_may_hold(pointer) || !visit_begin()) {
        struct resized resized = resize(call, shape);
        count_new(resized.has_failed ? NULL : resized.pointer, resized.size, caller);
        return resized.result;
    }
    struct ledger_sample *old = sampler_begin_resize(pointer);
    struct resized resized = resize(call, shape);
    if (resized.has_failed)
        sampler_cancel_resize(old);
    else if (guard_is_inside())
        end_later(pointer);
    else
        sampler_end_resize(old, is_nested() ? NULL : resized.pointer, resized.size, caller);
    visit_end();
    return resized.result;
}

void *call_counted(const struct entry_call *call, enum entry_shape shape,
                   const struct registers *caller) {
    const uintptr_t *arguments = call->arguments;
    if (shape == SHAPE_FREE) {
        count_free((void *)arguments[0]);
        return call->function(arguments[0], arguments[1], arguments[2], arguments[3]);
    }
    if (shape < SHAPE_SIZE_FIRST)
        return count_resize(call, shape, caller);
    void *result = make_call(call);
    if (shape == SHAPE_SIZE_FIRST)
        count_new(result, arguments[0], caller);
    else if (shape == SHAPE_PRODUCT)
        count_new(result, arguments[0] * arguments[1], caller);
    else if (shape == SHAPE_SIZE_SECOND)
        count_new(result, arguments[1], caller);
    else if (shape == SHAPE_STRING)
        count_new(result, result ? strlen(result) + 1 : 0, caller);
    else if ((int)(uintptr_t)result == 0)
        count_new(*(void **)arguments[0], arguments[2], caller);
    return result;
}
