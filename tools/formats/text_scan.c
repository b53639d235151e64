#include "tools/formats/text_scan.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

void skip_blanks(struct text *text) {
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
}

bool take_line(struct text *text, struct text *line) {
    if (text->at == text->end)
        return false;
    const char *newline = memchr(text->at, '\n', text_length(*text));
    *line = (struct text){text->at, newline ? newline : text->end};
    text->at = newline ? newline + 1 : text->end;
    skip_blanks(line);
    while (line->end > line->at && is_blank(line->end[-1]))
        line->end--;
    return true;
}

struct text_lines text_lines_of(const void *bytes, size_t size) {
    struct text_lines lines = {.rest = {bytes, (const char *)bytes + size}};
    take_literal(&lines.rest, BYTE_ORDER_MARK);
    return lines;
}

bool next_line(struct text_lines *lines, struct text *line) {
    while (take_line(&lines->rest, line)) {
        lines->number++;
        if (line->at < line->end && line->at[0] != '#')
            return true;
    }
    return false;
}

bool take_literal(struct text *text, const char *literal) {
    skip_blanks(text);
    size_t length = strlen(literal);
    if (text_length(*text) < length || memcmp(text->at, literal, length) != 0)
        return false;
    text->at += length;
    return true;
}

bool take_word(struct text *text, struct text *word) {
    skip_blanks(text);
    word->at = text->at;
    while (text->at < text->end && !is_blank(*text->at))
        text->at++;
    word->end = text->at;
    return word->end > word->at;
}

// 16 for what is no digit.
static unsigned digit_value(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    char lower = (char)(c | 0x20);
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

static bool take_digits(struct text *text, const char *first, unsigned base, uint64_t *number) {
    const char *at = first;
    uint64_t sum = 0;
    for (; at < text->end && digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit_value(*at), &sum))
            return false;
    if (at == first)
        return false;
    text->at = at;
    *number = sum;
    return true;
}

bool take_decimal(struct text *text, uint64_t *number) {
    skip_blanks(text);
    return take_digits(text, text->at, 10, number);
}

bool take_hex(struct text *text, uint64_t *number) {
    skip_blanks(text);
    bool has_prefix = text_length(*text) >= 2 && text->at[0] == '0' && (text->at[1] | 0x20) == 'x';
    return take_digits(text, text->at + (has_prefix ? 2 : 0), 16, number);
}

uint32_t add_function_named(struct profile *profile, struct text name) {
    char *copy = strndup(name.at, text_length(name));
    profile_text text = profile_intern(profile, copy);
    free(copy);
    return profile_add_function(profile,
                                (struct profile_function){.name = text, .system_name = text});
}
