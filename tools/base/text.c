#include "tools/base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { UNICODE_LAST = 0x10ffff, ESCAPE_BYTES = 4, DEFAULT_TERMINAL_WIDTH = 100 };

static locale_t utf8_locale;

static void load_utf8_locale(void) {
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

struct character {
    size_t bytes;
    bool is_valid;
    int width; // negative for one that must not reach a terminal
};

// These reorder or hide their neighbours, so that one name could pass for another.
static bool is_invisible(wchar_t code) {
    return (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2060 && code <= 0x2069) || code == 0x61c || code == 0xfeff;
}

static struct character next_character(const char *text) {
    unsigned char first = *text;
    if (first < 0x80)
        return (struct character){1, true, first >= ' ' && first != 0x7f ? 1 : -1};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous = uselocale(utf8_locale);
    wchar_t code;
    struct character character = {1, false, -1};
    size_t bytes = mbrtowc(&code, text, strnlen(text, 4), &(mbstate_t){0});
    if (bytes <= 4 && code <= UNICODE_LAST)
        character = (struct character){bytes, true, is_invisible(code) ? -1 : wcwidth(code)};
    uselocale(previous);
    return character;
}

static char *escaped(const char *text, bool for_terminal) {
    char *copy = malloc(ESCAPE_BYTES * strlen(text) + 1), *end = copy;
    while (*text) {
        struct character character = next_character(text);
        bool is_kept = for_terminal ? character.width >= 0 : character.is_valid;
        for (size_t i = 0; i < character.bytes; i++, text++)
            if (is_kept)
                *end++ = *text;
            else
                end += sprintf(end, "\\x%02x", (unsigned char)*text);
    }
    *end = '\0';
    return copy;
}

char *utf8_text(const char *text) {
    return escaped(text, false);
}

char *terminal_text(const char *text) {
    return escaped(text, true);
}

void print_text(FILE *out, const char *text) {
    char *safe = terminal_text(text);
    fputs(safe, out);
    free(safe);
}

size_t text_width(const char *safe_text) {
    size_t width = 0;
    while (*safe_text) {
        struct character character = next_character(safe_text);
        width += character.width;
        safe_text += character.bytes;
    }
    return width;
}

void text_shorten(char *safe_text, size_t width) {
    static const char DOTS[] = "...";
    if (width < sizeof DOTS || text_width(safe_text) <= width)
        return;
    for (size_t used = strlen(DOTS);;) {
        struct character character = next_character(safe_text);
        used += character.width;
        if (used > width)
            break;
        safe_text += character.bytes;
    }
    memcpy(safe_text, DOTS, sizeof DOTS);
}

void print_wrapped(FILE *out, const char *text, size_t indent, size_t width) {
    for (size_t column = indent; *text; text += *text == ' ') {
        size_t length = strcspn(text, " \n");
        if (*text == '\n' || (column > indent && column + 1 + length > width)) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", (int)length, text);
        text += length ? length : *text == '\n';
    }
    fputc('\n', out);
}

void print_paragraph(FILE *out, const char *text, size_t indent) {
    enum { READABLE_WIDTH = 100 };
    size_t width = terminal_width(out);
    fprintf(out, "%*s", (int)indent, "");
    print_wrapped(out, text, indent, width && width < READABLE_WIDTH ? width : READABLE_WIDTH);
}

size_t terminal_width(FILE *out) {
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : DEFAULT_TERMINAL_WIDTH;
}

void set_style(FILE *out, enum style style) {
    static const char *const CODES[] = {
        [STYLE_PLAIN] = "0", [STYLE_BOLD] = "1",   [STYLE_DIM] = "2",
        [STYLE_RED] = "31",  [STYLE_GREEN] = "32", [STYLE_YELLOW] = "33",
    };
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (!(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0) &&
        isatty(fileno(out)))
        fprintf(out, "\033[%sm", CODES[style]);
}

void utf8_cut(char *valid_text, size_t most_bytes) {
    size_t length = strnlen(valid_text, most_bytes);
    while ((valid_text[length] & 0xc0) == 0x80) // a byte that continues a character
        length--;
    valid_text[length] = '\0';
}
