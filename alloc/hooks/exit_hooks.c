#include "alloc/hooks/exit_hooks.h"

#include "alloc/base/hook.h"
#include "alloc/base/ledger_file_life.h"
#include "alloc/hooks/ending.h"
#include "alloc/hooks/held_signals.h"
#include "dump/base/go_runtime.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"
#include "dump/self/own_profile.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"

#include <pthread.h>
#include <stdio.h>

// glibc's side of a C++ thread_local destructor.
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);
extern void *__dso_handle;

// glibc passes the status to every kind of exit handler.
typedef void exit_handler(void *argument, int status);

static void register_first(void);

HOOK(int, __cxa_atexit, (exit_handler * handler, void *argument, void *module)) {
    register_first();
    return NEXT(__cxa_atexit)(handler, argument, module);
}

HOOK(int, __cxa_at_quick_exit, (exit_handler * handler, void *module)) {
    register_first();
    return NEXT(__cxa_at_quick_exit)(handler, module);
}

HOOK(int, on_exit, (void (*handler)(int, void *), void *argument)) {
    register_first();
    return NEXT(on_exit)(handler, argument);
}

static void after_quick_exit_handlers(void *unused, int status) {
    (void)unused;
    if (hooks_are_in_front())
        ending_exit(status);
    else
        ending_dump_and_go_on();
}

// All that exit has left to do is what fcloseall does. That comes before the dump, while a thread
// that holds a stream's lock can still let go of it.
static void after_exit_handlers(int status, void *unused) {
    if (hooks_are_in_front() && ending_awaits_dump()) {
        if (!(SHARED(ledger->flags) & LEDGER_COARSE_CLOCK)) // or reading the fine one may be fatal
            runtime_align_clocks(clock_gettime);
        fcloseall();
    }
    after_quick_exit_handlers(unused, status);
}

// Ours must be the last handlers to run, also where another library's constructor comes before
// ours.
static void register_first(void) {
    static atomic_bool is_done;
    if (is_done || atomic_exchange(&is_done, true))
        return;
    NEXT(on_exit)(after_exit_handlers, NULL);
    NEXT(__cxa_at_quick_exit)(after_quick_exit_handlers, NULL);
}

static void note_exit_begins(void *unused) {
    (void)unused;
    ending_note_exit();
}

void exit_hooks_init(void) {
    if (definition_in(_r_debug.r_map, GO_RUNTIME_SYMBOL).module)
        ledger_set_flag(LEDGER_MAY_EXIT_UNSEEN);
    // A return from main does not pass the hook on exit, but this runs before the exit handlers.
    __cxa_thread_atexit_impl(note_exit_begins, NULL, &__dso_handle);
    register_first();
    // A child would inherit the handlers that stop threads.
    pthread_atfork(ending_yield, NULL, NULL);
}

// The hooks on exit and abort are declared as if they returned. They then end in a jump, and leave
// no frame of ours in a backtrace or a core.
HOOK(void, exit, (int status)) {
    ending_yield();
    ending_note_exit();
    NEXT(exit)(status);
}

// Another library's wrapper may need a lock that a stopped thread would hold.
static void exit_at_once(struct hook *hook, int status) {
    void (*next)(int) = hook_next(hook);
    if (hook->next_is_libcs)
        ending_exit(status);
    else
        ending_dump_and_go_on();
    next(status);
}

HOOK(void, _exit, (int status)) {
    exit_at_once(&_exit_hook, status);
}

HOOK(void, _Exit, (int status)) {
    exit_at_once(&_Exit_hook, status);
}

// The caller's process ends in there, unless the call fails.
HOOK(int, daemon, (int keeps_directory, int keeps_files)) {
    bool had_file = ending_dump_and_go_on();
    int result = NEXT(daemon)(keeps_directory, keeps_files);
    own_profile_note_ending(NULL);
    dump_thread_withdraw(REQUESTS_CLOSED);
    if (had_file)
        ledger_file_life_resume();
    return result;
}

static void raise_abort(void) {
    sigset_t only_abort = signal_set(signal_bit(SIGABRT));
    pthread_sigmask(SIG_UNBLOCK, &only_abort, NULL);
    raise(SIGABRT);
}

// If the program's handler returns, the C library sets the default action without our knowing, and
// raises the signal again. So its work is done here.
__attribute__((noinline)) static void abort_through_programs_handler(void) {
    raise_abort();
    ending_before_death(SIGABRT);
    raise_abort();
}

HOOK(void, abort, (void)) {
    ending_yield();
    if ((held_signals_wanted() & signal_bit(SIGABRT)) && held_signals_is_programs(SIGABRT))
        abort_through_programs_handler();
    NEXT(abort)();
}
