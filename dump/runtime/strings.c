// <string.h>, and strtoull, as in the C locale. Names are in parentheses where glibc may have a
// macro.
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Eight and sixteen bytes at any address.
typedef uint64_t word __attribute__((aligned(1), may_alias));
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

void *memmove(void *to, const void *from, size_t size) {
    char *target = to;
    const char *source = from;
    if ((uintptr_t)to - (uintptr_t)from < size) { // copying forwards would overwrite the source
        while (size--)
            target[size] = source[size];
        return to;
    }
    size_t at = 0;
    for (; at + sizeof(word_pair) <= size; at += sizeof(word_pair))
        *(word_pair *)(target + at) = *(const word_pair *)(source + at);
    for (; at < size; at++)
        target[at] = source[at];
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}

void *memset(void *to, int byte, size_t size) {
    char *target = to;
    size_t at = 0;
    uint64_t pattern = (unsigned char)byte * UINT64_C(0x0101010101010101);
    if (size < sizeof(word_pair)) {
        for (; at < size; at++)
            target[at] = (char)byte;
        return to;
    }
    for (; at + sizeof(word_pair) < size; at += sizeof(word_pair))
        *(word_pair *)(target + at) = (word_pair){pattern, pattern};
    *(word_pair *)(target + size - sizeof(word_pair)) = (word_pair){pattern, pattern};
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    const unsigned char *a = left, *b = right;
    size_t at = 0;
    while (at + sizeof(word) <= size && *(const word *)(a + at) == *(const word *)(b + at))
        at += sizeof(word);
    while (at < size && a[at] == b[at])
        at++;
    return at < size ? a[at] - b[at] : 0;
}

void *(memchr)(const void *bytes, int byte, size_t size) {
    for (const unsigned char *next = bytes; size--; next++)
        if (*next == (unsigned char)byte)
            return (void *)next;
    return NULL;
}

void *memrchr(const void *bytes, int byte, size_t size) {
    while (size--)
        if (((const unsigned char *)bytes)[size] == (unsigned char)byte)
            return (char *)bytes + size;
    return NULL;
}

size_t strnlen(const char *text, size_t most) {
    size_t length = 0;
    while (length < most && text[length])
        length++;
    return length;
}

size_t strlen(const char *text) {
    return strnlen(text, PTRDIFF_MAX);
}

int strncmp(const char *left, const char *right, size_t most) {
    for (; most--; left++, right++)
        if (*left != *right || !*left)
            return (unsigned char)*left - (unsigned char)*right;
    return 0;
}

int strcmp(const char *left, const char *right) {
    return strncmp(left, right, PTRDIFF_MAX);
}

char *(strchr)(const char *text, int letter) {
    for (; *text != (char)letter; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *(strrchr)(const char *text, int letter) {
    return memrchr(text, letter, strlen(text) + 1);
}

char *(strstr)(const char *text, const char *part) {
    for (size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *letters) {
    size_t length = 0;
    while (text[length] && strchr(letters, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *letters) {
    size_t length = 0;
    while (!strchr(letters, text[length]))
        length++;
    return length;
}

char *stpcpy(char *to, const char *text) {
    size_t length = strlen(text);
    return (char *)memcpy(to, text, length + 1) + length;
}

char *strcpy(char *to, const char *text) {
    return memcpy(to, text, strlen(text) + 1);
}

char *strndup(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    char *copy = calloc(1, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *strdup(const char *text) {
    return strndup(text, PTRDIFF_MAX);
}

// A value past every base for what is no digit.
static unsigned digit_value(char letter) {
    char lower = (char)(letter | 0x20);
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10U : UINT_MAX;
}

unsigned long long strtoull(const char *text, char **end, int base) {
    const char *next = text + strspn(text, " \t\n\v\f\r");
    bool is_negative = *next == '-', overflows = false;
    next += is_negative || *next == '+';
    if ((base == 0 || base == 16) && next[0] == '0' && (next[1] | 0x20) == 'x' &&
        digit_value(next[2]) < 16) {
        next += 2;
        base = 16;
    } else if (base == 0) {
        base = *next == '0' ? 8 : 10;
    }
    const char *digits = next;
    unsigned long long value = 0;
    for (; digit_value(*next) < (unsigned)base; next++)
        overflows |= __builtin_mul_overflow(value, base, &value) ||
                     __builtin_add_overflow(value, digit_value(*next), &value);
    if (end)
        *end = (char *)(next == digits ? text : next);
    if (overflows)
        errno = ERANGE;
    return overflows ? ULLONG_MAX : is_negative ? -value : value;
}

unsigned long strtoul(const char *text, char **end, int base) {
    return strtoull(text, end, base);
}

// Unlike glibc's, it gives leading zeros no meaning.
int strverscmp(const char *left, const char *right) {
    while (*left && *right) {
        if (digit_value(*left) < 10 && digit_value(*right) < 10) {
            unsigned long long a = strtoull(left, (char **)&left, 10);
            unsigned long long b = strtoull(right, (char **)&right, 10);
            if (a != b)
                return a < b ? -1 : 1;
        } else if (*left == *right) {
            left++, right++;
        } else {
            break;
        }
    }
    return (unsigned char)*left - (unsigned char)*right;
}
