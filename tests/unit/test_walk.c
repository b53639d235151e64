// The unwinder's walk, over made-up stacks between unreadable pages. The test stands in for
// libunwind: it has one made-up function for each rule.
#include "sampler/os/pages.h"
#include "sampler/unwind/rule_cache.h"
#include "sampler/unwind/rule_probe.h"
#include "sampler/unwind/unwind.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

enum function {
    PLAIN,
    SAVES_FP,
    USES_FP,
    REALIGNS,
    NO_ENTRY,
    SIGNAL_RETURN,
    UNKNOWN,
    START,
    COUNT
};
enum { CUT = COUNT, END }; // in a list of expected frames
enum { FUNCTION_BYTES = 16, WORD = sizeof(uintptr_t), AREA_BYTES = 64 << 10, DEPTH = 32 };

static const struct rule RULES[COUNT] = {
    [PLAIN] = {4 * WORD, -WORD, -WORD, STEP_FROM_SP, false, false},
    [SAVES_FP] = {4 * WORD, -WORD, -2 * WORD, STEP_FROM_SP, true, false},
    [USES_FP] = {2 * WORD, -WORD, -2 * WORD, STEP_FROM_RECORD, true, false},
    [REALIGNS] = {-WORD, -WORD, 0, STEP_REALIGNED, true, false},
    [NO_ENTRY] = {.step = STEP_GUESS},
    [SIGNAL_RETURN] = {.step = STEP_SIGNAL},
    [UNKNOWN] = {.step = STEP_UNKNOWN},
    [START] = {.step = STEP_OUTERMOST},
};

static uintptr_t code;
static uintptr_t *stack, *other_stack;
enum { STACK_WORDS = AREA_BYTES / WORD };

struct rule rule_probe(const struct dl_find_object *object, uintptr_t address) {
    (void)object;
    uintptr_t function = (address - code) / FUNCTION_BYTES;
    return RULES[function < COUNT ? function : NO_ENTRY];
}

bool rule_probe_is_loaded(void) {
    return true;
}

struct stack_window thread_stack(void) {
    return (struct stack_window){(uintptr_t)stack, (uintptr_t)(stack + STACK_WORDS)};
}

static uintptr_t return_to(enum function function) {
    return code + (uintptr_t)function * FUNCTION_BYTES + 1;
}

static uintptr_t at(size_t word) {
    return (uintptr_t)&stack[word];
}

static void *map_between_guards(void) {
    char *area = mmap(NULL, (size_t)3 * AREA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages_protect(area + AREA_BYTES, AREA_BYTES, PROT_READ | PROT_WRITE));
    return area + AREA_BYTES;
}

// Frames are numbered as they are first seen, so these get theirs in order.
static int set_up(void **state) {
    (void)state;
    assert_true(ledger_create(16 * MIB) && rule_cache_init());
    code = (uintptr_t)map_between_guards();
    stack = map_between_guards();
    other_stack = map_between_guards();
    for (int function = 0; function < COUNT; function++)
        assert_int_equal(rule_cache_learn(return_to(function) - 1, &(bool){false})->frame,
                         LEDGER_FIRST_FRAME + function);
    return 0;
}

static void expect_walk(struct registers caller, const int *expected) {
    struct stack_window known = {0};
    for (int pass = 0; pass < 2; pass++) { // the second has hints, and knows the stack
        uint16_t units[STACK_UNITS(DEPTH)];
        struct stack found = unwind(&caller, &known, units, DEPTH);
        size_t i = 0;
        for (; expected[i] != END; i++)
            assert_int_equal(units[i], expected[i] == CUT ? LEDGER_FRAME_CUT
                                                          : LEDGER_FIRST_FRAME + expected[i]);
        assert_int_equal(found.unit_count, i);
    }
}

#define EXPECT(function, sp, fp, ...) \
    expect_walk((struct registers){return_to(function), sp, fp}, (const int[]){__VA_ARGS__, END})

TEST(each_kind_of_frame_leads_to_its_caller) {
    stack[5] = return_to(SAVES_FP); // the end of PLAIN's frame, which starts at word 2
    stack[8] = at(20);
    stack[9] = return_to(USES_FP);
    stack[20] = at(1000); // in another page
    stack[21] = return_to(REALIGNS);
    stack[999] = at(1010);
    stack[1000] = at(1020);
    stack[1009] = return_to(NO_ENTRY);
    stack[1021] = return_to(START);
    EXPECT(PLAIN, at(2), 0, PLAIN, SAVES_FP, USES_FP, REALIGNS, NO_ENTRY, START);
}

TEST(a_signal_frame_leads_to_another_stack) {
    char *context = (char *)&other_stack[2];
    *(uintptr_t *)(context + ARCH_SIGNAL_PC) = return_to(PLAIN) - 1; // it is no return address
    *(uintptr_t *)(context + ARCH_SIGNAL_SP) = at(2);
    stack[5] = return_to(START);
    EXPECT(SIGNAL_RETURN, (uintptr_t)context, 0, SIGNAL_RETURN, PLAIN, START);
    *(uintptr_t *)(context + ARCH_SIGNAL_SP) = at(STACK_WORDS + 8);
    EXPECT(SIGNAL_RETURN, (uintptr_t)context, 0, SIGNAL_RETURN, PLAIN, CUT);
}

TEST(a_return_address_of_zero_ends_a_fiber) {
    stack[5] = 0;
    EXPECT(PLAIN, at(2), 0, PLAIN);
}

TEST(what_cannot_be_followed_is_marked_as_cut) {
    stack[5] = return_to(UNKNOWN);
    EXPECT(PLAIN, at(2), 0, PLAIN, UNKNOWN, CUT);
    stack[5] = at(STACK_WORDS + 8); // no code is there
    EXPECT(PLAIN, at(2), 0, PLAIN, CUT);
    EXPECT(PLAIN, at(STACK_WORDS - 2), 0, PLAIN, CUT); // the frame runs off the stack
    EXPECT(USES_FP, at(10), at(2), USES_FP, CUT);      // the caller would lie below
    EXPECT(NO_ENTRY, at(2), at(4) + 1, NO_ENTRY, CUT);
    stack[4] = at(4); // a loop
    stack[5] = return_to(USES_FP);
    EXPECT(USES_FP, at(2), at(4), USES_FP, USES_FP, CUT);
}

TEST(a_stack_is_cut_only_if_it_is_deeper_than_the_limit) {
    int expected[DEPTH + 2] = {[DEPTH] = CUT, END};
    for (int frame = 0; frame < DEPTH; frame++)
        stack[5 + 4 * frame] = return_to(expected[frame] = PLAIN);
    expect_walk((struct registers){return_to(PLAIN), at(2), 0}, expected);
    stack[5 + 4 * (DEPTH - 2)] = return_to(expected[DEPTH - 1] = START);
    expected[DEPTH] = END;
    expect_walk((struct registers){return_to(PLAIN), at(2), 0}, expected);
}

static uintptr_t any_word(uint64_t *seed) {
    uint64_t bits = test_random(seed);
    return bits % 8 < 4   ? return_to(bits / 8 % UNKNOWN)
           : bits % 8 < 7 ? at(0) + bits / 8 % (STACK_WORDS + 600) * WORD
                          : bits;
}

// A read outside the stack would fault.
TEST(rubbish_is_walked_safely) {
    uint64_t seed = 1, frames = 0;
    struct stack_window known = {0};
    enum { STACKS = 40, WALKS = 500 };
    for (int round = 0; round < STACKS; round++) {
        for (size_t word = 0; word < STACK_WORDS; word++)
            stack[word] = any_word(&seed);
        for (int walk = 0; walk < WALKS; walk++) {
            uint16_t units[STACK_UNITS(DEPTH)];
            struct registers caller = {return_to(walk % UNKNOWN),
                                       at(1 + test_random(&seed) % STACK_WORDS), any_word(&seed)};
            struct stack found = unwind(&caller, &known, units, DEPTH);
            assert_in_range(found.unit_count, 1, 2 * DEPTH + 1);
            frames += found.unit_count;
        }
    }
    assert_true(frames > (uint64_t)2 * STACKS * WALKS); // so some got past their first frame
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_frame_leads_to_its_caller),
        cmocka_unit_test(a_signal_frame_leads_to_another_stack),
        cmocka_unit_test(a_return_address_of_zero_ends_a_fiber),
        cmocka_unit_test(what_cannot_be_followed_is_marked_as_cut),
        cmocka_unit_test(a_stack_is_cut_only_if_it_is_deeper_than_the_limit),
        cmocka_unit_test(rubbish_is_walked_safely),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
