// Takes words and numbers off the front of a piece of text, which need not end in a null byte.
// A function that takes something skips blanks first, and takes nothing if it fails.
#pragma once

#include "dump/profile/profile.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    const char *at, *end;
};

// A file that is read a line at a time.
struct text_lines {
    struct text rest;
    size_t number; // of the line that was taken last, from 1
};

// Passes over a byte order mark.
struct text_lines text_lines_of(const void *bytes, size_t size);
// Takes the next line that is neither blank nor a comment, which starts with '#'.
bool next_line(struct text_lines *lines, struct text *line);

// Takes the next line, less its ending and the blanks around it. False at the end of the text.
bool take_line(struct text *text, struct text *line);
bool take_literal(struct text *text, const char *literal);
// Takes everything up to a blank.
bool take_word(struct text *text, struct text *word);
// Both fail on a number that does not fit.
bool take_decimal(struct text *text, uint64_t *number);
bool take_hex(struct text *text, uint64_t *number); // with or without 0x

void skip_blanks(struct text *text);

// The profile's function of this name, which is added if it is new.
uint32_t add_function_named(struct profile *profile, struct text name);

static inline size_t text_length(struct text text) {
    return text.end - text.at;
}
