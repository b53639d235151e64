#include "dump/self/requests.h"

bool requests_need_thread(unsigned state) {
    if (state & REQUESTS_CLOSED)
        return state & ANY_DUMP;
    return state < ONE_SUSPENSION && (state & (ANY_DUMP | KEEP_RUNNING));
}

static enum follow_up change(struct requests *requests, unsigned added, unsigned withdrawn,
                             int suspensions) {
    unsigned old = requests->state, new;
    do {
        unsigned accepted = old & REQUESTS_CLOSED ? added & ~ANY_DUMP : added;
        new = ((old | accepted) & ~withdrawn) + (unsigned)(suspensions * ONE_SUSPENSION);
        if (requests_need_thread(new))
            new |= THREAD_EXISTS;
        if (new == old)
            return DO_NOTHING;
        new &= ~THREAD_AWAITS_SIGNAL; // one signal will do, and real-time ones would queue up
    } while (!atomic_compare_exchange_weak(&requests->state, &old, new));
    if (!(old & THREAD_EXISTS))
        return new &THREAD_EXISTS ? START_THREAD : DO_NOTHING;
    return old & THREAD_AWAITS_SIGNAL ? WAKE_BY_SIGNAL : WAKE_BY_FUTEX;
}

enum follow_up requests_add(struct requests *requests, unsigned added) {
    return change(requests, added, 0, 0);
}

enum follow_up requests_withdraw(struct requests *requests, unsigned withdrawn) {
    return change(requests, 0, withdrawn, 0);
}

enum follow_up requests_suspend(struct requests *requests) {
    return change(requests, 0, 0, 1);
}

enum follow_up requests_resume(struct requests *requests) {
    return change(requests, 0, 0, -1);
}

unsigned requests_take(struct requests *requests) {
    unsigned old = requests->state;
    while (!atomic_compare_exchange_weak(
        &requests->state, &old, (old & ~(ANY_DUMP | THREAD_AWAITS_SIGNAL)) | THREAD_WORKS)) {
    }
    return old & ANY_DUMP;
}

void requests_done(struct requests *requests) {
    requests->state &= ~THREAD_WORKS;
}

bool requests_retire(struct requests *requests, unsigned heeded) {
    unsigned ignored = (ANY_DUMP | KEEP_RUNNING) & ~heeded, old = requests->state;
    do
        if (requests_need_thread(old & ~ignored))
            return false;
    while (!atomic_compare_exchange_weak(&requests->state, &old, old & ~THREAD_EXISTS));
    return true;
}

bool requests_await_signal(struct requests *requests, unsigned seen) {
    return atomic_compare_exchange_strong(&requests->state, &seen, seen | THREAD_AWAITS_SIGNAL);
}
