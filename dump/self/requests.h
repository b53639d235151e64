// What the dump thread has been asked to do, and whether it exists. All of that is one atomic word,
// so that a signal handler can ask at any moment, and no request is lost as the thread ends.
//
// Nothing here allocates, locks, waits or touches errno. The caller does the starting and waking.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum request {
    // Asking for one of these again, before the thread has taken it, changes nothing.
    DUMP_FOR_SIGNAL = 1 << 0,
    DUMP_FOR_GROWTH = 1 << 1,
    DUMP_FOR_EXIT = 1 << 2,
    ANY_DUMP = DUMP_FOR_SIGNAL | DUMP_FOR_GROWTH | DUMP_FOR_EXIT,

    // A timer, a limit or HEAPTALLY_THREAD keeps the thread running when it has nothing to do.
    KEEP_RUNNING = 1 << 3,
    // The program may block every signal, so a thread that keeps running waits for ours.
    TAKE_SIGNAL = 1 << 4,

    // The program is ending. Dumps that were asked for are still written, but no more are accepted,
    // or a wait for them might never end. KEEP_RUNNING and suspensions no longer count.
    REQUESTS_CLOSED = 1 << 5,

    // The thread's own state.
    THREAD_EXISTS = 1 << 6,
    THREAD_WORKS = 1 << 7,
    THREAD_AWAITS_SIGNAL = 1 << 8, // and so does not notice a futex's wake-up

    // The remaining bits count suspensions. During one, no thread starts and a running one ends.
    ONE_SUSPENSION = 1 << 9,
};

struct requests {
    atomic_uint state;
};

// What the caller of a change has to do. Only one caller at a time is told to start the thread.
enum follow_up { DO_NOTHING, START_THREAD, WAKE_BY_FUTEX, WAKE_BY_SIGNAL };

enum follow_up requests_add(struct requests *requests, unsigned added);
enum follow_up requests_withdraw(struct requests *requests, unsigned withdrawn);
enum follow_up requests_suspend(struct requests *requests);
enum follow_up requests_resume(struct requests *requests);

// Whether a thread in this state is to go on, if it exists.
bool requests_need_thread(unsigned state);

// The rest are for the thread, or for a caller that could not start it.

// Returns the dumps to write, and marks the thread as working until requests_done.
unsigned requests_take(struct requests *requests);
void requests_done(struct requests *requests);

// Marks the thread as gone, unless it is still needed. Leave KEEP_RUNNING out of `heeded` to end
// in spite of it, and leave everything out to give up.
bool requests_retire(struct requests *requests, unsigned heeded);

// Marks the thread as waiting for a signal until its next requests_take. False if the state is no
// longer `seen`.
bool requests_await_signal(struct requests *requests, unsigned seen);
