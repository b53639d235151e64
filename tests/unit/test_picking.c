// The countdown, driven as malloc drives it. test_interval.c has the estimator alone.
#include "sampler/heap/countdown.h"
#include "sampler/sampler.h"
#include "tests/unit/unit.h"

enum { RATE = 64 << 10 };

static struct ledger_header header;
struct ledger_header *ledger = &header;

void ledger_set_flag(enum ledger_flag flag) {
    header.flags |= flag;
}

bool sampler_is_sampling(void) {
    return true;
}

static void start(uint64_t rate) {
    header = (struct ledger_header){.rate = rate};
    countdown_start(1);
    countdown_restart_in_child(0);
}

// The bytes that the allocation stands for, or 0 if it is not picked.
static uint64_t allocate(size_t size) {
    struct weight weight;
    return !sampler_passes_over(size) && countdown_pick(size, &weight) ? weight.bytes : 0;
}

// Six standard deviations, for objects far smaller than the rate; larger ones vary less.
static void assert_estimates(uint64_t estimate, uint64_t truth, uint64_t rate) {
    uint64_t room = (uint64_t)(6 * sqrt((double)truth * (double)rate));
    assert_in_range(estimate, truth - room, truth + room);
}

TEST(a_pattern_that_keeps_pace_with_the_checkpoint_is_not_favoured) {
    enum { ROUNDS = 200000 };
    const size_t sizes[] = {CHECKPOINT_BYTES - 64 * KIB, 48 * KIB, 16 * KIB};
    uint64_t estimates[3] = {0};
    start(4 * MIB);
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < 3; i++)
            estimates[i] += allocate(sizes[i]);
    for (int i = 0; i < 3; i++)
        assert_estimates(estimates[i], ROUNDS * sizes[i], 4 * MIB);
}

TEST(the_first_allocation_of_a_thread_is_not_favoured) {
    enum { THREADS = 1000000, SIZE = 256 };
    uint64_t estimate = 0;
    start(RATE);
    for (int thread = 0; thread < THREADS; thread++) {
        countdown_reset();
        estimate += allocate(SIZE);
    }
    assert_estimates(estimate, (uint64_t)THREADS * SIZE, RATE);
}

TEST(rate_1_picks_everything_and_rate_0_nothing) {
    struct weight weight;
    start(1);
    assert_true(!sampler_passes_over(0) && countdown_pick(0, &weight) && weight.objects == 1);
    assert_int_equal(allocate(7), 7);
    assert_int_equal(header.flags, 0);
    sampler_set_rate(0);
    assert_int_equal(allocate(GIB), 0);
    assert_int_equal(header.flags, LEDGER_WAS_UNSAMPLED);
}

TEST(a_rate_written_from_outside_is_seen_within_a_checkpoint) {
    start(RATE_MAX);
    allocate(KIB);
    header.rate = 1;
    size_t missed = 0;
    while (!allocate(KIB))
        assert_in_range(missed += KIB, 0, CHECKPOINT_BYTES);
    assert_true(header.finest_rate == 1 && header.coarsest_rate == RATE_MAX);
}

TEST(a_countdown_that_a_handler_left_wrapped_is_drawn_again) {
    start(RATE);
    allocate(1);
    sampler_countdown = (uint64_t)-100;
    allocate(1);
    assert_in_range(sampler_countdown, 1, CHECKPOINT_BYTES);
    assert_int_equal(header.flags, LEDGER_MISSED_NESTED);
}

static size_t allocations_until_pick(uint64_t fork_number) {
    start(RATE);
    countdown_restart_in_child(fork_number);
    size_t count = 0;
    while (!allocate(1))
        count++;
    return count;
}

TEST(siblings_pick_differently) {
    assert_int_not_equal(allocations_until_pick(1), allocations_until_pick(2));
}

TEST(the_countdown_shows_whether_the_latest_allocation_was_picked) {
    start(RATE);
    for (int i = 0; i < 100000; i++) {
        bool is_picked = allocate(1 + i % 9000);
        assert_int_equal(countdown_stands_at_pick(), is_picked);
    }
    allocate(GIB);
    countdown_reset(); // which forgets what has been counted since
    assert_false(countdown_stands_at_pick());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_that_keeps_pace_with_the_checkpoint_is_not_favoured),
        cmocka_unit_test(the_first_allocation_of_a_thread_is_not_favoured),
        cmocka_unit_test(rate_1_picks_everything_and_rate_0_nothing),
        cmocka_unit_test(a_rate_written_from_outside_is_seen_within_a_checkpoint),
        cmocka_unit_test(a_countdown_that_a_handler_left_wrapped_is_drawn_again),
        cmocka_unit_test(siblings_pick_differently),
        cmocka_unit_test(the_countdown_shows_whether_the_latest_allocation_was_picked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
