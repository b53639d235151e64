// The calls that end a program: exit, quick_exit, _exit, daemon and abort.
#pragma once

// At start-up, on the first thread. It allocates.
void exit_hooks_init(void);
