#include "sampler/unwind/unwind.h"

#include "dump/base/golden_ratio.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"
#include "sampler/python/walk.h"
#include "sampler/unwind/rule_cache.h"

enum { LARGEST_FRAME = 8 << 20 };

// No stack lies this high. Below it, adding a rule's offset to a stack pointer cannot wrap.
#define ADDRESS_LIMIT (UINT64_C(1) << 63)

struct walk {
    uintptr_t address; // the return address less one, which is inside the call
    uintptr_t sp, fp;
    uintptr_t link;             // known only in code that a signal interrupted; otherwise 0
    struct stack_window window; // starts at or below sp
    struct stack_window *known; // NULL once the walk has left the stack that it began on
    bool has_guessed;           // so sp may be in no stack at all
};

enum outcome { WENT_ON, WAS_WHOLE, WAS_CUT };

static uintptr_t page_of(uintptr_t address) {
    return address & ~(uintptr_t)(SMALLEST_PAGE - 1);
}

// The word below a frame's sp is in the frame that it called, so its page can be read.
static struct stack_window page_below(uintptr_t sp) {
    return (struct stack_window){page_of(sp - 1), page_of(sp - 1) + SMALLEST_PAGE};
}

// Only the thread's own stack is sure to be there for the next walk. A wrong unwind entry can lead
// off the top of any other, into memory that the program may unmap.
static void remember(struct stack_window window, struct stack_window *known) {
    struct stack_window own = thread_stack();
    window.low = window.low > own.low ? window.low : own.low;
    window.high = window.high < own.high ? window.high : own.high;
    if (window.low < window.high)
        *known = window;
}

static bool is_in_own_stack(uintptr_t start, uintptr_t end) {
    struct stack_window own = thread_stack();
    return start >= page_of(own.low) && end <= own.high;
}

// Widens the window up to `end`, page by page, unless it runs into what the thread already knows.
__attribute__((noinline)) static bool widen(struct walk *walk, uintptr_t end) {
    struct stack_window *window = &walk->window, *known = walk->known;
    if (end - window->high > LARGEST_FRAME ||
        (walk->has_guessed && !is_in_own_stack(window->high, end)))
        return false;
    while (window->high < end) {
        if (known && window->high >= known->low && window->high < known->high)
            window->high = known->high;
        else if (pages_readable(window->high, 1))
            window->high = page_of(window->high) + SMALLEST_PAGE;
        else
            return false;
    }
    if (known)
        remember(*window, known);
    return true;
}

// A program may protect parts of its own stack, as guards for fibers that it keeps there. Unwind
// entries keep clear of those, but a guess could go anywhere, so everything is probed from there
// on.
static void distrust(struct walk *walk, uintptr_t sp) {
    if (walk->known || sp < walk->window.low || sp > walk->window.high)
        walk->window = (struct stack_window){page_of(sp), page_of(sp)};
    walk->known = NULL;
}

// A guess can lead to memory that another thread protects just after our probe. So it never leads
// off the thread's own stack, and on any other, whose end is not known, the kernel does the
// reading.
static bool copy_guessed_word(const struct walk *walk, uintptr_t address, uintptr_t *word) {
    return walk->has_guessed && !is_in_own_stack(walk->sp, walk->sp) &&
           address - walk->sp <= LARGEST_FRAME && pages_copy(word, address, sizeof *word);
}

static bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word) {
    uintptr_t end = address + sizeof *word;
    if (address % sizeof *word || address < walk->sp || end < address)
        return false;
    if (end > walk->window.high && !widen(walk, end))
        return copy_guessed_word(walk, address, word);
    *word = *(const uintptr_t *)address;
    return true;
}

static enum outcome arrive(struct walk *walk, uintptr_t return_address, uintptr_t sp) {
    walk->address = arch_code_address(return_address) - 1;
    walk->sp = sp;
    walk->link = 0;
    return WENT_ON;
}

static enum outcome step_by_rule(struct walk *walk, const struct rule *rule) {
    bool is_from_sp = rule->step == STEP_FROM_SP || rule->step == STEP_LEAF;
    uintptr_t base = (is_from_sp ? walk->sp : walk->fp) + rule->base_offset;
    uintptr_t return_address = walk->link, fp_slot = base + rule->fp_offset;
    if (rule->step == STEP_REALIGNED) {
        fp_slot = walk->fp + rule->fp_offset;
        if (!read_word(walk, base, &base))
            return WAS_CUT;
    }
    if (rule->step == STEP_LEAF ? !return_address
                                : !read_word(walk, base + rule->return_offset, &return_address))
        return WAS_CUT;
    if (base < walk->sp || base >= ADDRESS_LIMIT ||
        (rule->restores_fp && !read_word(walk, fp_slot, &walk->fp)))
        return WAS_CUT;
    return arrive(walk, return_address, base);
}

static const struct rule_entry *entry_for(uintptr_t address, bool *is_full) {
    const struct rule_entry *entry = rule_cache_find(SHARED(rule_table), address);
    bool may_be_stale = entry && (!entry->module || entry->rule.step == STEP_NOT_YET);
    if (!entry || (may_be_stale && rule_entry_is_stale(entry, address)))
        return rule_cache_learn(address, is_full);
    return entry;
}

// On Arm the frame record (the saved fp and return address) can lie anywhere in a frame, so
// following fp does not give the caller's sp. But the caller's rule says how far its own record is
// from its sp.
static enum outcome recover_sp(struct walk *walk) {
    bool is_full = false;
    const struct rule_entry *entry = entry_for(walk->address, &is_full);
    if (!entry || entry->rule.step != STEP_FROM_SP)
        return WENT_ON;
    uintptr_t sp = walk->fp - entry->rule.fp_offset - entry->rule.base_offset;
    if (!entry->rule.restores_fp || sp < walk->sp || sp - walk->sp > LARGEST_FRAME ||
        sp % sizeof sp)
        return WAS_CUT;
    walk->sp = sp;
    return WENT_ON;
}

static enum outcome step_by_guess(struct walk *walk) {
    uintptr_t record = walk->fp, return_address;
    // Go calls C on another stack, and leaves the frame pointer on the goroutine's. Its chain of
    // frames ends with a null one.
    if (SHARED(ledger->flags) & LEDGER_MAY_EXIT_UNSEEN) {
        if (!record && walk->has_guessed)
            return WAS_WHOLE;
        if (record < ADDRESS_LIMIT && !is_in_own_stack(record, record))
            walk->sp = record;
    }
    distrust(walk, walk->sp);
    walk->has_guessed = true;
    if (!read_word(walk, record, &walk->fp) ||
        !read_word(walk, record + sizeof record, &return_address))
        return WAS_CUT;
    arrive(walk, return_address, record + 2 * sizeof record);
    return ARCH_RECORD_ENDS_FRAME ? WENT_ON : recover_sp(walk);
}

static enum outcome step_out_of_signal(struct walk *walk) {
    uintptr_t context = walk->sp, sp;
    // The interrupted address is no return address: it is in the code that was running.
    if (!read_word(walk, context + ARCH_SIGNAL_PC, &walk->address) ||
        !read_word(walk, context + ARCH_SIGNAL_FP, &walk->fp) ||
        !read_word(walk, context + ARCH_SIGNAL_LINK, &walk->link) ||
        !read_word(walk, context + ARCH_SIGNAL_SP, &sp) || sp >= ADDRESS_LIMIT)
        return WAS_CUT;
    walk->sp = sp;
    distrust(walk, sp); // the handler may have had a stack of its own
    return WENT_ON;
}

__attribute__((noinline)) static enum outcome step_rarely(struct walk *walk,
                                                          const struct rule *rule) {
    switch (rule->step) {
    case STEP_FROM_FP:
    case STEP_FROM_RECORD:
    case STEP_REALIGNED:
    case STEP_LEAF:
        return step_by_rule(walk, rule);
    case STEP_SIGNAL:
        return step_out_of_signal(walk);
    case STEP_GUESS:
        return step_by_guess(walk);
    case STEP_OUTERMOST:
        return WAS_WHOLE;
    default:
        return WAS_CUT;
    }
}

// A frame's address is known only once the frame before it has been read, so the cache misses on
// their rules would come one after another. Hints say where in the table the last walk from the
// same place found its rules, so that the processor can fetch them all at once. Any value is safe,
// as the entry is checked, so threads share them with no lock.
enum { HINT_PLACES = 2048 };
static uint32_t hints[HINT_PLACES + DEPTH_MAX];

// One call of malloc can be reached by many stacks. They differ in depth, as a rule, and so in the
// stack pointer. Only its offset in a page is used, which is the same in every thread.
static uint32_t *first_hint(const struct walk *walk) {
    uint64_t key = walk->address ^ (walk->sp % SMALLEST_PAGE) << 32;
    return &hints[(key * GOLDEN_MULTIPLIER >> 48) % HINT_PLACES];
}

static inline const struct rule_entry *find_by_hint(const struct rule_table *table,
                                                    uintptr_t address, uint32_t *hint) {
    const struct rule_entry *entry = rule_slot(table, __atomic_load_n(hint, __ATOMIC_RELAXED));
    if (__builtin_expect(SHARED(entry->address) == address, 1))
        return entry;
    if ((entry = rule_cache_find(table, address)))
        __atomic_store_n(hint, (uint32_t)((entry - table->entries) * sizeof *entry),
                         __ATOMIC_RELAXED);
    return entry;
}

// The common frames, in a loop that keeps the registers in registers. It takes a hint for each, and
// stops when they run out or at a frame that needs more than a look-up and two loads.
__attribute__((always_inline)) static inline uint32_t *
walk_frames_below(uintptr_t high, bool needs_proof, struct walk *walk, uint16_t **units,
                  uint32_t *first, const uint32_t *end) {
    const struct rule_table *table = SHARED(rule_table);
    uintptr_t address = walk->address, sp = walk->sp, fp = walk->fp;
    uint16_t *next = *units;
    uint32_t *hint = first;
    for (; hint < end && address; hint++) {
        const struct rule_entry *entry = find_by_hint(table, address, hint);
        if (!entry || (needs_proof && !SHARED(entry->rule.is_proved)))
            break;
        const struct rule *rule = &entry->rule;
        uintptr_t base = sp + rule->base_offset;
        if (__builtin_expect(rule->step != STEP_FROM_SP, 0)) {
            if (rule->step != STEP_FROM_RECORD || fp < sp || fp >= high || fp % sizeof fp)
                break;
            base = fp + rule->base_offset;
        }
        if (base > high)
            break;
        next = stack_put_frame(next, entry->frame);
        sp = base;
        address = arch_code_address(*(const uintptr_t *)(sp + rule->return_offset)) - 1;
        uintptr_t saved_fp = *(const uintptr_t *)(sp + rule->fp_offset);
        fp = rule->restores_fp ? saved_fp : fp;
    }
    if (hint > first) {
        walk->fp = fp;
        arrive(walk, address + 1, sp);
    }
    *units = next;
    return hint;
}

__attribute__((noinline)) static uint32_t *walk_plain_frames(struct walk *walk, uint16_t **units,
                                                             uint32_t *first, const uint32_t *end) {
    return walk_frames_below(walk->window.high, false, walk, units, first, end);
}

// The top of a fiber's stack is not known, and a probe for each page is dear. Only a wrong rule can
// lead off the top, so the walk needs none for as long as it meets only rules that have been
// proved.
__attribute__((noinline)) static uint32_t *
walk_proved_frames(struct walk *walk, uint16_t **units, uint32_t *first, const uint32_t *end) {
    uint32_t *hint = walk_frames_below(walk->sp + LARGEST_FRAME, true, walk, units, first, end);
    walk->window = page_below(walk->sp);
    return hint;
}

static enum outcome step_plainly(struct walk *walk, const struct rule *rule) {
    uintptr_t base = walk->sp + rule->base_offset;
    if (walk->sp % sizeof base)
        return WAS_CUT;
    if (base > walk->window.high && !widen(walk, base))
        return walk->has_guessed ? step_by_rule(walk, rule) : WAS_CUT;
    if (rule->restores_fp)
        walk->fp = *(const uintptr_t *)(base + rule->fp_offset);
    return arrive(walk, *(const uintptr_t *)(base + rule->return_offset), base);
}

static enum outcome step(struct walk *walk, const struct rule *rule) {
    return rule->step == STEP_FROM_SP ? step_plainly(walk, rule) : step_rarely(walk, rule);
}

static inline struct walk begin_walk(const struct registers *caller, struct stack_window *known) {
    struct walk walk = {caller->pc - 1, caller->sp, caller->fp, 0, *known, known, false};
    if (walk.sp <= known->low || walk.sp > known->high)
        walk.window = page_below(walk.sp);
    return walk;
}

// Goes once more over a stack that was found to end in an outermost frame.
__attribute__((noinline)) static void prove_rules(const struct registers *caller) {
    struct walk walk = begin_walk(caller, &(struct stack_window){0});
    for (const struct rule_entry *entry;
         (entry = rule_cache_find(SHARED(rule_table), walk.address));) {
        SHARE(((struct rule_entry *)entry)->rule.is_proved, true);
        if (step(&walk, &entry->rule) != WENT_ON)
            break;
    }
}

static inline struct stack unwind_native(const struct registers *caller, struct stack_window *known,
                                         uint16_t *units, unsigned depth) {
    struct walk walk = begin_walk(caller, known);
    uint16_t *next = units;
    enum outcome outcome = WENT_ON;
    uint32_t *hint = first_hint(&walk), *end = hint + depth;
    bool needs_proof = false;
    if (walk.window.high != known->high && !is_in_own_stack(walk.sp, walk.sp)) {
        hint = walk_proved_frames(&walk, &next, hint, end);
        const struct rule_entry *stop = rule_cache_find(SHARED(rule_table), walk.address);
        needs_proof = !stop || !SHARED(stop->rule.is_proved);
    }
    while (outcome == WENT_ON) {
        hint = walk_plain_frames(&walk, &next, hint, end);
        if (walk.address + 1 == 0) { // the mark that fiber libraries put under their first frame
            outcome = WAS_WHOLE;
            break;
        }
        bool is_full = false;
        const struct rule_entry *entry = hint < end ? entry_for(walk.address, &is_full) : NULL;
        if (is_full)
            return stack_finish(units, units);
        if (!entry)
            break;
        hint++;
        next = stack_put_frame(next, entry->frame);
        outcome = step(&walk, &entry->rule);
        if (needs_proof && outcome == WAS_WHOLE && !walk.has_guessed)
            prove_rules(caller);
    }
    if (outcome != WAS_WHOLE)
        next = stack_put_frame(next, LEDGER_FRAME_CUT);
    return stack_finish(units, next);
}

// Puts each run of Python frames in the place of the native frame that runs it. Apart from
// unwind_native, so that other programs pay for none of this, in time or in stack.
__attribute__((noinline)) static struct stack unwind_with_python(const struct registers *caller,
                                                                 struct stack_window *known,
                                                                 uint16_t *units, unsigned room) {
    struct walk walk = begin_walk(caller, known);
    struct python_walk python = {0};
    uint16_t *next = units;
    enum outcome outcome = WENT_ON;
    bool is_full = false;
    while (outcome == WENT_ON && room && !is_full) {
        const struct rule_entry *entry = entry_for(walk.address, &is_full);
        if (!entry) {
            outcome = walk.address + 1 == 0 ? WAS_WHOLE : WAS_CUT;
            break;
        }
        python_walk_pass(&python, walk.address);
        uintptr_t sp = walk.sp;
        outcome = step(&walk, &entry->rule);
        // A step out of a signal handler may go from one stack to another, over anything.
        if (entry->rule.step != STEP_SIGNAL && python_walk_is_due(&python, sp, walk.sp)) {
            is_full = !python_walk_take_run(&python, &next, &room);
        } else {
            next = stack_put_frame(next, entry->frame);
            room--;
        }
    }
    // Where the native walk was cut short, the Python callers are still known.
    while (python.run_frames && room && !is_full)
        is_full = !python_walk_take_run(&python, &next, &room);
    if (outcome != WAS_WHOLE)
        next = stack_put_frame(next, LEDGER_FRAME_CUT);
    return stack_finish(units, is_full ? units : next);
}

struct stack unwind(const struct registers *caller, struct stack_window *known, uint16_t *units,
                    unsigned depth) {
    if (!SHARED(python_interpreter)) {
        struct stack stack = unwind_native(caller, known, units, depth);
        if (!SHARED(python_interpreter)) // unless this very walk came upon it
            return stack;
    }
    return unwind_with_python(caller, known, units, depth);
}
