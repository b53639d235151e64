// Calls a function on another stack. Unlike makecontext, it needs no shadow stack of its own.
// Only the library has it, in dump/runtime/arch.S.
#pragma once

void arch_call_on_stack(void *stack_top, void (*run)(void));
