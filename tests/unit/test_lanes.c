// A thread that keeps waiting for its lane, in the smallest ledger that there is.
#include "tests/unit/ledger_rig.h"

#include <pthread.h>
#include <sched.h>

enum { NEARLY_OUT_OF_PATIENCE = 199 };

static struct lane_choice choice;

static void *allocate(void *address) {
    rig_add(&choice, (uintptr_t)address, 100, 1, 0, NULL);
    return NULL;
}

// The thread changes its choice before it waits, so the locks are held until that shows.
static void allocate_after_a_wait(uintptr_t address) {
    pthread_t thread;
    choice.waits = NEARLY_OUT_OF_PATIENCE;
    heap_lock_all();
    assert_int_equal(pthread_create(&thread, NULL, allocate, (void *)address), 0);
    while (SHARED(choice.waits) == NEARLY_OUT_OF_PATIENCE)
        sched_yield();
    heap_unlock_all();
    assert_int_equal(pthread_join(thread, NULL), 0);
    allocate((void *)(address + 256)); // the first use of another lane takes the first lane's lock
}

TEST(lanes_leave_a_small_ledger_its_room_for_stacks) {
    assert_true(ledger_create(MIB) && heap_init());
    uint64_t empty_bytes = ledger->size_bytes;
    for (uintptr_t wait = 1; wait <= LEDGER_LANES; wait++)
        allocate_after_a_wait(wait * 4096);
    assert_true(ledger->lanes[1].samples_taken > 0);
    assert_in_range(ledger->size_bytes - empty_bytes, 1, MIB / 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_leave_a_small_ledger_its_room_for_stacks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
