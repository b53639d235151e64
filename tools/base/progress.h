// One line on stderr that tells what long work is at. It is shown only on a terminal.
#pragma once

// Replaces the line, at most ten times a second, and not in the first tenth of a second of work.
__attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...);
// Removes the line. `say` and `die` do so by themselves.
void progress_clear(void);
// Shows none from now on.
void progress_turn_off(void);

// Sends the calling thread's lines to a function instead, until that is NULL again.
typedef void progress_listener(void *context, const char *line);
void progress_divert(progress_listener *listener, void *context);
