#include "tools/render/table.h"

#include "tools/base/memory.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    GAP = 2,              // between columns
    ASIDE_MIN_WIDTH = 30, // with less room than this after its row, an aside takes the next line
    NAME_MIN_WIDTH = 16,  // with less room than this, the last cell runs over and is not cut
    ASIDE_INDENT = 6,     // of such a line
};

void table_column(struct table *table, const char *title, enum alignment alignment) {
    struct table_column *column = APPEND(table->columns);
    column->alignment = alignment;
    table_cell(table, STYLE_BOLD, "%s", title);
}

void table_cell(struct table *table, enum style style, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);

    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    struct table_cell *cell = APPEND(table->cells);
    *cell = (struct table_cell){.text = terminal_text(text), .style = style};
    free(text);
    size_t width = text_width(cell->text);
    if (width > column->width)
        column->width = width;
}

void table_aside(struct table *table, const char *text) {
    if (*text)
        table->cells.items[table->cells.count - 1].aside = terminal_text(text);
}

static void print_styled(FILE *out, const char *text, enum style style) {
    if (style != STYLE_PLAIN)
        set_style(out, style);
    fputs(text, out);
    if (style != STYLE_PLAIN)
        set_style(out, STYLE_PLAIN);
}

static void print_aside(FILE *out, char *aside, size_t used, size_t line_width) {
    size_t indent = 1;
    if (line_width && used + indent + text_width(aside) > line_width) {
        if (used + ASIDE_MIN_WIDTH > line_width) {
            fputc('\n', out);
            used = 0;
            indent = ASIDE_INDENT;
        }
        text_shorten(aside, line_width - used - indent);
    }
    fprintf(out, "%*s", (int)indent, "");
    print_styled(out, aside, STYLE_DIM);
}

static void print_row(const struct table *table, struct table_cell *cells, FILE *out,
                      size_t line_width) {
    size_t used = 0, spaces = 0; // spaces wait for more text, so that no line ends in any
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = &table->columns.items[i];
        if (i + 1 == table->columns.count && column->alignment == ALIGN_LEFT &&
            line_width >= used + spaces + NAME_MIN_WIDTH)
            text_shorten(cells[i].text, line_width - used - spaces);
        size_t width = text_width(cells[i].text), padding = column->width - width;
        spaces += column->alignment == ALIGN_RIGHT ? padding : 0;
        if (*cells[i].text) {
            fprintf(out, "%*s", (int)spaces, "");
            print_styled(out, cells[i].text, cells[i].style);
            used += spaces + width;
            spaces = 0;
        }
        spaces += GAP + (column->alignment == ALIGN_LEFT ? padding : 0);
        if (cells[i].aside)
            print_aside(out, cells[i].aside, used, line_width);
    }
    fputc('\n', out);
}

void table_print(struct table *table, FILE *out) {
    size_t line_width = terminal_width(out), columns = table->columns.count, first = columns;
    for (size_t i = 0; i < columns; i++)
        if (*table->cells.items[i].text)
            first = 0;
    for (size_t at = first; columns && at + columns <= table->cells.count; at += columns)
        print_row(table, &table->cells.items[at], out, line_width);
    ARRAY_EACH (cell, table->cells) {
        free(cell->text);
        free(cell->aside);
    }
    free(table->cells.items);
    free(table->columns.items);
    *table = (struct table){0};
}
