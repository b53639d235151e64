// Writing that cannot hurt the program. Neither call allocates, locks or is a cancellation point.
#pragma once

#include <stddef.h>

// Writes all the bytes, or returns -1 with errno set. It never raises SIGPIPE or SIGXFSZ.
int quiet_write(int descriptor, const void *bytes, size_t size);

// Remembers which file descriptor 2 is. A daemon may later have a data file under that number.
void warnings_init(void);

// One line on stderr, if that is still the file that it was. It leaves errno alone.
__attribute__((format(printf, 1, 2))) void warn_user(const char *format, ...);

// Like strerror, but with no locale to load, which would allocate and take locks.
const char *error_text(int error);
