// Reads the kernel's text files by lines. It never allocates or locks, and may change errno.
//
// Not stdio: the program's exit, or a forked child's, would seek in a stream of ours, by a
// descriptor number that means another file there.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Set `file` and zero the rest. A file that could not be opened has no lines.
struct line_reader {
    int file;
    size_t next, count;
    bool has_ended;   // and not by an error
    char buffer[512]; // small, for a dump from a thread with the smallest stack
};

// Cuts a line that is longer than `size`. Call it until it returns false: that closes the file.
bool line_reader_next(struct line_reader *reader, char *line, size_t size);
