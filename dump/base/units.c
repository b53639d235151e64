#include "dump/base/units.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>

struct unit {
    const char *names; // separated by spaces
    uint64_t scale;
};

static const struct unit SIZE_UNITS[] = {
    {"b byte bytes", 1},  {"k kb ki kib", KIB},      {"m mb mi mib", MIB},
    {"g gb gi gib", GIB}, {"t tb ti tib", GIB *KIB}, {NULL, 0},
};

static const struct unit TIME_UNITS[] = {
    {"ms msec", NS_PER_MS},
    {"s sec secs second seconds", NS_PER_SECOND},
    {"m min mins minute minutes", 60 * NS_PER_SECOND},
    {"h hr hrs hour hours", 3600 * NS_PER_SECOND},
    {"d day days", 86400 * NS_PER_SECOND},
    {NULL, 0},
};

// <ctype.h> needs per-thread tables that the first malloc of a process may come before.
static char lower(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

static bool at_end(const char *text) {
    return *skip_space(text) == '\0';
}

static bool same_letters(const char *text, const char *word, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (lower(text[i]) != lower(word[i]))
            return false;
    return true;
}

static bool skip_word(const char **text, const char *word) {
    if (!same_letters(*text, word, strlen(word)))
        return false;
    *text += strlen(word);
    return true;
}

bool text_is(const char *text, const char *word) {
    text = skip_space(text);
    return skip_word(&text, word) && at_end(text);
}

// Reads "12" or "1.5". A long double holds every 64-bit integer exactly.
static bool read_number(const char **cursor, long double *number) {
    const char *text = skip_space(*cursor);
    if (!is_digit(text[text[0] == '.']))
        return false;
    long double digits = 0, divisor = 1;
    for (; is_digit(*text); text++)
        digits = digits * 10 + (*text - '0');
    if (*text == '.')
        for (text++; is_digit(*text); text++) {
            digits = digits * 10 + (*text - '0');
            divisor *= 10;
        }
    *number = digits / divisor;
    *cursor = skip_space(text);
    return true;
}

// Returns the scale of the unit at the cursor and steps over it, or 0 if there is none.
static uint64_t read_unit(const char **cursor, const struct unit *units) {
    size_t length = 0;
    while (lower((*cursor)[length]) >= 'a' && lower((*cursor)[length]) <= 'z')
        length++;
    for (; units->names; units++)
        for (const char *name = units->names; *name; name = skip_space(name + strcspn(name, " ")))
            if (strcspn(name, " ") == length && same_letters(*cursor, name, length)) {
                *cursor += length;
                return units->scale;
            }
    return 0;
}

// A positive number that rounds to 0 is refused, since 0 turns most settings off.
static bool store_rounded(long double number, uint64_t *result) {
    if (!(number < (long double)INT64_MAX) || (number > 0 && number < 0.5L))
        return false;
    *result = (uint64_t)(number + 0.5L);
    return true;
}

bool parse_count(const char *text, uint64_t *count) {
    long double number;
    if (strchr(text, '.') || !read_number(&text, &number) || *text || !(number <= UINT64_MAX))
        return false;
    *count = (uint64_t)number;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes) {
    long double number;
    if (!read_number(&text, &number))
        return false;
    uint64_t scale = *text ? read_unit(&text, SIZE_UNITS) : 1;
    return scale && at_end(text) && store_rounded(number * scale, bytes);
}

bool parse_duration(const char *text, uint64_t *ns) {
    long double total = 0, number;
    bool first = true;
    do {
        if (!read_number(&text, &number))
            return false;
        uint64_t scale = first && !*text ? NS_PER_SECOND : read_unit(&text, TIME_UNITS);
        if (!scale)
            return false;
        total += number * scale;
        first = false;
    } while (!at_end(text));
    return store_rounded(total, ns);
}

bool parse_share(const char *text, uint64_t *per_mille) {
    long double number;
    if (!read_number(&text, &number))
        return false;
    bool is_percent = skip_word(&text, "%") || number > 1;
    number *= is_percent ? 10 : 1000;
    return at_end(text) && number <= 1000 && store_rounded(number, per_mille);
}

bool parse_switch(const char *text, bool *on) {
    static const char *const OFF_AND_ON[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    for (size_t i = 0; i < sizeof OFF_AND_ON / sizeof *OFF_AND_ON; i++)
        if (text_is(text, OFF_AND_ON[i])) {
            *on = i % 2;
            return true;
        }
    return false;
}

// Returns -1 for text that names no signal.
static int64_t signal_named(const char *text) {
    uint64_t offset = 0;
    if (parse_count(text, &offset))
        return offset <= (uint64_t)SIGRTMAX ? (int64_t)offset : -1;
    skip_word(&text, "sig");
    bool from_lowest = skip_word(&text, "rtmin");
    if (from_lowest || skip_word(&text, "rtmax")) {
        if (!at_end(text) &&
            !(*text == (from_lowest ? '+' : '-') && parse_count(text + 1, &offset)))
            return -1;
        if (offset > (uint64_t)(SIGRTMAX - SIGRTMIN))
            return -1;
        return from_lowest ? SIGRTMIN + (int)offset : SIGRTMAX - (int)offset;
    }
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && text_is(text, sigabbrev_np(number)))
            return number;
    return -1;
}

bool parse_signal(const char *text, int *number) {
    bool off = text_is(text, "none") || text_is(text, "off");
    int64_t found = off ? 0 : signal_named(skip_space(text));
    if (found < 0)
        return false;
    *number = (int)found;
    return true;
}
