// What programs and libraries tell LeakSanitizer. It all rests on one rule of the scan: an object
// that has no record in the ledger is a root. These functions may allocate and lock, as malloc
// does.
#include "alloc/base/shim.h"
#include "dump/base/count_of.h"
#include "dump/base/golden_ratio.h"
#include "sampler/guard.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED void __lsan_disable(void);
EXPORTED void __lsan_enable(void);
EXPORTED void __lsan_ignore_object(const void *pointer);
EXPORTED void __lsan_register_root_region(const void *start, size_t size);
EXPORTED void __lsan_unregister_root_region(const void *start, size_t size);

// Holds the object that `pointer` is in, if any. A pin is never freed, so no lock is needed.
struct pin {
    const void *pointer; // NULL while the pin is spare
    struct pin *next;
};

static struct pin *pins[1024];
static _Thread_local unsigned disabled_depth;

static struct pin **pins_like(const void *pointer) {
    return &pins[((uintptr_t)pointer * GOLDEN_MULTIPLIER >> 32) % COUNT_OF(pins)];
}

static bool change_pin(struct pin **list, const void *from, const void *to) {
    for (struct pin *pin = SHARED(*list); pin; pin = pin->next)
        if (SHARED(pin->pointer) == from &&
            __atomic_compare_exchange_n(&pin->pointer, &(const void *){from}, to, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return true;
    return false;
}

static void add_pin(const void *pointer) {
    struct pin **list = pins_like(pointer);
    struct pin *pin = change_pin(list, NULL, pointer) ? NULL : je_malloc(sizeof *pin);
    if (!pin)
        return;
    *pin = (struct pin){pointer, SHARED(*list)};
    while (!__atomic_compare_exchange_n(list, &pin->next, pin, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
}

void __lsan_disable(void) {
    if (disabled_depth++ == 0)
        own_allocations_begin();
}

void __lsan_enable(void) {
    if (disabled_depth && --disabled_depth == 0)
        own_allocations_end();
}

// Records are found only by an object's start, and a pointer to its inside may be given too.
void __lsan_ignore_object(const void *pointer) {
    struct ledger_sample *record = sampler_begin_resize((void *)pointer);
    if (record)
        sampler_end_resize(record, NULL, 0, NULL);
    else if (pointer && !change_pin(pins_like(pointer), pointer, pointer))
        add_pin(pointer);
}

// All memory outside the heap is a root already.
void __lsan_register_root_region(const void *start, size_t size) {
    if (start && size)
        add_pin(start);
}

void __lsan_unregister_root_region(const void *start, size_t size) {
    if (start && size)
        change_pin(pins_like(start), start, NULL);
}
// NOLINTEND(bugprone-reserved-identifier)
