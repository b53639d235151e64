// The signals that we hold: the dump signal, and the fatal ones while a dump at exit is wanted.
//
// We hold a signal only where the program would have its default action. The hooks on sigaction and
// its relatives show it as SIG_DFL, and take it back when the program sets SIG_DFL.
//
// All of this is safe in a signal handler. It may change errno.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef void signal_handler(int number, siginfo_t *details, void *context);

// At start-up. `on_dump_signal_change` is told whether we hold that signal, now and at each change.
void held_signals_init(int dump_signal, signal_handler *handler,
                       void (*on_dump_signal_change)(bool is_held));

// From now on holds these, and no others. They are a set of signal_bit.
void held_signals_want(uint64_t signals);
uint64_t held_signals_wanted(void);
int held_signals_dump_signal(void);

// SA_ONSTACK, or 0 while some thread's signal stack is too small for a handler of ours.
int held_signals_stack_flag(void);

// Whether the program has a handler for the signal, or ignores it.
bool held_signals_is_programs(int number);

// Gives the signal its true default action, whoever had it.
void held_signals_restore_default(int number);

// In a forked child.
void held_signals_forget_other_threads(void);

// Only libheaptally-check.so has this. It is told of each stack that the program makes.
__attribute__((weak, visibility("hidden"))) void note_made_stack(const stack_t *stack);
