// The dump requests: who is told to start or wake the thread, and when that may end.
#include "dump/self/requests.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <sched.h>

enum { EVERYTHING = ANY_DUMP | KEEP_RUNNING };

static unsigned work_once(struct requests *requests) {
    unsigned dumps = requests_take(requests);
    requests_done(requests);
    return dumps;
}

TEST(the_first_request_starts_the_thread_and_repeats_coalesce) {
    struct requests requests = {0};
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), START_THREAD);
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), DO_NOTHING);
    assert_int_equal(requests_add(&requests, DUMP_FOR_GROWTH), WAKE_BY_FUTEX);
    assert_int_equal(work_once(&requests), DUMP_FOR_SIGNAL | DUMP_FOR_GROWTH);
    assert_true(requests_retire(&requests, EVERYTHING));
    assert_int_equal(requests.state, 0);
}

TEST(a_request_during_a_dump_gets_another) {
    struct requests requests = {0};
    requests_add(&requests, DUMP_FOR_SIGNAL);
    requests_take(&requests);
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), WAKE_BY_FUTEX);
    requests_done(&requests);
    assert_false(requests_retire(&requests, EVERYTHING));
    assert_int_equal(work_once(&requests), DUMP_FOR_SIGNAL);
}

TEST(only_a_setting_keeps_the_thread_running) {
    struct requests requests = {0};
    assert_int_equal(requests_add(&requests, TAKE_SIGNAL), DO_NOTHING);
    assert_int_equal(requests_add(&requests, KEEP_RUNNING), START_THREAD);
    assert_int_equal(work_once(&requests), 0);
    assert_false(requests_retire(&requests, EVERYTHING));
    assert_int_equal(requests_withdraw(&requests, KEEP_RUNNING), WAKE_BY_FUTEX);
    assert_true(requests_retire(&requests, EVERYTHING));
}

TEST(a_thread_that_awaits_the_signal_is_sent_one_and_no_more) {
    struct requests requests = {0};
    requests_add(&requests, KEEP_RUNNING | TAKE_SIGNAL);
    unsigned seen = requests.state;
    assert_true(requests_await_signal(&requests, seen));
    assert_int_equal(requests_add(&requests, DUMP_FOR_GROWTH), WAKE_BY_SIGNAL);
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), WAKE_BY_FUTEX);
    assert_false(requests_await_signal(&requests, seen));
}

TEST(suspensions_nest_and_keep_what_is_asked_meanwhile) {
    struct requests requests = {0};
    requests_add(&requests, KEEP_RUNNING);
    assert_int_equal(requests_suspend(&requests), WAKE_BY_FUTEX);
    assert_true(requests_retire(&requests, EVERYTHING));
    assert_int_equal(requests_suspend(&requests), DO_NOTHING);
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), DO_NOTHING);
    assert_int_equal(requests_resume(&requests), DO_NOTHING);
    assert_int_equal(requests_resume(&requests), START_THREAD);
    assert_int_equal(work_once(&requests), DUMP_FOR_SIGNAL);
    assert_false(requests_retire(&requests, EVERYTHING));
}

TEST(the_end_overrides_a_suspension_and_accepts_no_more) {
    struct requests requests = {0};
    requests_suspend(&requests);
    requests_add(&requests, KEEP_RUNNING | DUMP_FOR_SIGNAL);
    assert_int_equal(requests_add(&requests, DUMP_FOR_EXIT | REQUESTS_CLOSED), START_THREAD);
    assert_int_equal(work_once(&requests), DUMP_FOR_SIGNAL | DUMP_FOR_EXIT);
    assert_int_equal(requests_add(&requests, DUMP_FOR_EXIT | REQUESTS_CLOSED), DO_NOTHING);
    assert_int_equal(requests_add(&requests, DUMP_FOR_SIGNAL), DO_NOTHING);
    assert_true(requests_retire(&requests, EVERYTHING));
}

TEST(after_a_failed_start_the_same_request_tries_again) {
    struct requests requests = {0};
    requests_add(&requests, DUMP_FOR_GROWTH);
    assert_true(requests_retire(&requests, 0));
    assert_int_equal(requests_add(&requests, DUMP_FOR_GROWTH), START_THREAD);
}

// Whoever is told to start the thread plays it.
static struct {
    struct requests requests;
    atomic_long asked;
    long seen_by_dump; // not atomic, so that ThreadSanitizer objects to two threads at once
} race;

static void follow_up(enum follow_up duty) {
    if (duty != START_THREAD)
        return;
    do {
        if (requests_take(&race.requests))
            race.seen_by_dump = race.asked;
        sched_yield();
        requests_done(&race.requests);
    } while (!requests_retire(&race.requests, EVERYTHING));
}

static void *ask_and_suspend(void *seed) {
    for (int i = 0; i < 20; i++) {
        bool suspends = test_random(seed) % 4 == 0;
        if (suspends)
            follow_up(requests_suspend(&race.requests));
        race.asked++;
        follow_up(requests_add(&race.requests, DUMP_FOR_SIGNAL));
        if (suspends)
            follow_up(requests_resume(&race.requests));
    }
    return NULL;
}

TEST(racing_callers_get_one_thread_and_a_dump_after_the_last_request) {
    uint64_t seeds[] = {1, 2, 3};
    for (int round = 0; round < 100; round++) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, ask_and_suspend, &seeds[i]), 0);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
        assert_int_equal(race.seen_by_dump, race.asked);
        assert_int_equal(race.requests.state, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_request_starts_the_thread_and_repeats_coalesce),
        cmocka_unit_test(a_request_during_a_dump_gets_another),
        cmocka_unit_test(only_a_setting_keeps_the_thread_running),
        cmocka_unit_test(a_thread_that_awaits_the_signal_is_sent_one_and_no_more),
        cmocka_unit_test(suspensions_nest_and_keep_what_is_asked_meanwhile),
        cmocka_unit_test(the_end_overrides_a_suspension_and_accepts_no_more),
        cmocka_unit_test(after_a_failed_start_the_same_request_tries_again),
        cmocka_unit_test(racing_callers_get_one_thread_and_a_dump_after_the_last_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
