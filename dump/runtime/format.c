// The printf family, for text and whole numbers: %s %c %d %i %u %x and %%, with the flag 0, a
// width, a precision and the lengths l, ll, z, j and t. Anything else makes the call fail.
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct output {
    char *text;
    size_t size, length; // the length counts what did not fit too
};

struct conversion {
    bool pads_with_zeros, is_long;
    int width, precision; // a precision is negative if there is none
};

static void put(struct output *output, const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++, output->length++)
        if (output->length + 1 < output->size)
            output->text[output->length] = bytes[i];
}

static void pad(struct output *output, char filler, long count) {
    while (count-- > 0)
        put(output, &filler, 1);
}

static void put_text(struct output *output, struct conversion how, const char *text,
                     size_t length) {
    pad(output, ' ', how.width - (long)length);
    put(output, text, length);
}

static void put_number(struct output *output, struct conversion how, uint64_t magnitude,
                       unsigned base, bool is_negative) {
    char digits[20], *first = digits + sizeof digits;
    for (; magnitude; magnitude /= base)
        *--first = "0123456789abcdef"[magnitude % base];
    long count = digits + sizeof digits - first, least = how.precision;
    if (least < 0)
        least = how.pads_with_zeros && how.width > 1 ? how.width - is_negative : 1;
    pad(output, ' ', how.width - is_negative - (count > least ? count : least));
    put(output, "-", is_negative);
    pad(output, '0', least - count);
    put(output, first, count);
}

static int read_count(const char **format, va_list *arguments) {
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int);
    }
    int count = 0;
    for (; **format >= '0' && **format <= '9'; ++*format)
        count = count * 10 + (**format - '0');
    return count;
}

// Reads from just after a '%' up to the conversion's letter.
static struct conversion read_conversion(const char **format, va_list *arguments) {
    struct conversion how = {.pads_with_zeros = **format == '0', .precision = -1};
    how.width = read_count(format, arguments);
    if (**format == '.') {
        ++*format;
        how.precision = read_count(format, arguments);
    }
    size_t length_letters = strspn(*format, "lzjt");
    how.is_long = length_letters > 0;
    *format += length_letters;
    return how;
}

static bool convert(struct output *output, char letter, struct conversion how, va_list *arguments) {
    // NOLINTBEGIN(bugprone-branch-clone): the check does not see va_arg's type
    if (letter == 's') {
        const char *text = va_arg(*arguments, const char *);
        put_text(output, how, text, strnlen(text, how.precision < 0 ? INT_MAX : how.precision));
    } else if (letter == 'c') {
        put_text(output, how, &(char){(char)va_arg(*arguments, int)}, 1);
    } else if (letter == 'd' || letter == 'i') {
        int64_t value = how.is_long ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);
        put_number(output, how, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, value < 0);
    } else if (letter == 'u' || letter == 'x') {
        uint64_t value = how.is_long ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
        put_number(output, how, value, letter == 'x' ? 16 : 10, false);
    } else if (letter == '%') {
        put(output, "%", 1);
    } else {
        return false;
    }
    // NOLINTEND(bugprone-branch-clone)
    return true;
}

// It works on a copy of `given`, which can therefore be passed again.
int vsnprintf(char *text, size_t size, const char *format, va_list given) {
    struct output output = {text, size, 0};
    va_list arguments;
    va_copy(arguments, given);
    bool is_valid = true;
    for (; is_valid && *format; format++) {
        if (*format != '%') {
            put(&output, format, 1);
            continue;
        }
        format++;
        struct conversion how = read_conversion(&format, &arguments);
        is_valid = convert(&output, *format, how, &arguments);
    }
    va_end(arguments);
    if (size)
        text[output.length < size ? output.length : size - 1] = '\0';
    if (is_valid && output.length <= INT_MAX)
        return (int)output.length;
    errno = is_valid ? EOVERFLOW : EINVAL;
    return -1;
}

int snprintf(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return length;
}

int vasprintf(char **text, const char *format, va_list arguments) {
    int length = vsnprintf(NULL, 0, format, arguments);
    *text = length < 0 ? NULL : malloc(length + 1UL);
    return *text ? vsnprintf(*text, length + 1UL, format, arguments) : -1;
}

int asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}
