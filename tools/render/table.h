// An aligned table. Cells are made safe for a terminal.
//
//     struct table table = {0};
//     table_column(&table, "bytes", ALIGN_RIGHT);
//     table_column(&table, "name", ALIGN_LEFT);
//     table_cell(&table, STYLE_PLAIN, "%s", human_bytes(size).text);   // row by row
//     table_cell(&table, STYLE_BOLD, "%s", name);
//     table_print(&table, stdout);
#pragma once

#include "dump/profile/array.h"
#include "tools/base/text.h"

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

struct table_column {
    enum alignment alignment;
    size_t width;
};

struct table_cell {
    char *text;
    char *aside; // or NULL
    enum style style;
};

struct table {
    ARRAY(struct table_column) columns;
    ARRAY(struct table_cell) cells; // the titles first
};

// Add every column before any cell. If all titles are empty there is no line for them.
void table_column(struct table *table, const char *title, enum alignment alignment);
__attribute__((format(printf, 3, 4))) void table_cell(struct table *table, enum style style,
                                                      const char *format, ...);
// Adds dim text after the last cell of a row. On a terminal it is cut to fit, or takes a line of
// its own if there is little room.
void table_aside(struct table *table, const char *text);

// Prints the table and empties it. On a terminal, a last column of text is cut to fit.
void table_print(struct table *table, FILE *out);
