// Makes text from a profile safe to show. Nothing here exits, or depends on the user's locale.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// Each returns a copy, which the caller frees. Bytes that are not
// UTF-8 become \xNN. For a terminal, so do those of control and invisible characters.
char *utf8_text(const char *text);
char *terminal_text(const char *text);

// Cuts the result of utf8_text, in place and between characters, if it is longer.
void utf8_cut(char *valid_text, size_t most_bytes);

// Prints terminal_text(text).
void print_text(FILE *out, const char *text);

// The columns that the result of terminal_text takes.
size_t text_width(const char *safe_text);
// Cuts it, in place, to end in "..." within `width` columns, if it is wider.
void text_shorten(char *safe_text, size_t width);

// Prints trusted words from column `indent`, where the cursor is, in lines of at most `width`.
// A newline in the text is kept, and one is added at the end.
void print_wrapped(FILE *out, const char *text, size_t indent, size_t width);
// The same from the start of a line, as wide as is easy to read and as the terminal allows.
void print_paragraph(FILE *out, const char *text, size_t indent);

// The width of the terminal that `out` is, or 0 if it is none.
size_t terminal_width(FILE *out);

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW };

// Switches style, if `out` is a terminal and neither NO_COLOR nor TERM=dumb forbids it.
void set_style(FILE *out, enum style style);
