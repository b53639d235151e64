#include "tools/render/memory_report.h"

#include "tools/base/human.h"
#include "tools/render/table.h"

#include <string.h>

static const char *title_of_total(const struct memory_account *memory) {
    return memory->total_is_rss ? "resident (RSS)" : "held by the allocator";
}

static void print_remarks(const struct memory_account *memory, FILE *out) {
    if (memory->swapped_bytes)
        fprintf(out, "\nAnother %s is in swap.\n", human_bytes((double)memory->swapped_bytes).text);
    for (size_t i = 0; i < memory->note_count; i++) {
        fputc('\n', out);
        print_paragraph(out, memory->notes[i], 0);
    }
}

static void add_memory_row(struct table *table, int64_t bytes, int64_t total, const char *title,
                           enum style style) {
    table_cell(table, style, "%s", human_bytes((double)bytes).text);
    table_cell(table, style, "%s", human_share((double)bytes, (double)total).text);
    table_cell(table, style, "%s", title);
}

void print_memory(const struct memory_account *memory, FILE *out) {
    struct table table = {0};
    table_column(&table, "", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_LEFT);
    add_memory_row(&table, memory->total_bytes, memory->total_bytes, title_of_total(memory),
                   STYLE_BOLD);
    for (size_t i = 0; i < memory->line_count; i++)
        add_memory_row(&table, memory->lines[i].bytes, memory->total_bytes, memory->lines[i].title,
                       STYLE_PLAIN);
    fputc('\n', out);
    table_print(&table, out);
    print_remarks(memory, out);
}

json_t *json_memory(const struct memory_account *memory) {
    json_t *lines = json_object(), *notes = json_array();
    for (size_t i = 0; i < memory->line_count; i++)
        json_object_set_new(lines, memory->lines[i].key, json_integer(memory->lines[i].bytes));
    for (size_t i = 0; i < memory->note_count; i++)
        json_array_append_new(notes, json_string(memory->notes[i]));
    return json_pack("{s:I, s:b, s:I, s:o, s:o}", "total", (json_int_t)memory->total_bytes,
                     "total_is_rss", memory->total_is_rss, "swapped",
                     (json_int_t)memory->swapped_bytes, "lines", lines, "notes", notes);
}

struct line_change {
    const char *key, *title;
    int64_t before, after;
};

struct line_changes {
    struct line_change items[2 * MEMORY_LINES_MAX];
    size_t count;
};

// In the order of the second account, and then the lines that only the first has.
static struct line_changes match_lines(const struct memory_account *before,
                                       const struct memory_account *after) {
    struct line_changes changes = {0};
    for (const struct memory_line *line = after->lines; line < after->lines + after->line_count;
         line++)
        changes.items[changes.count++] =
            (struct line_change){line->key, line->title, 0, line->bytes};
    for (const struct memory_line *line = before->lines; line < before->lines + before->line_count;
         line++) {
        size_t i = 0;
        while (i < changes.count && strcmp(changes.items[i].key, line->key) != 0)
            i++;
        if (i == changes.count)
            changes.items[changes.count++] = (struct line_change){line->key, line->title, 0, 0};
        changes.items[i].before = line->bytes;
    }
    return changes;
}

static void add_change_row(struct table *table, struct line_change line, enum style style) {
    table_cell(table, style, "%s", human_bytes((double)line.before).text);
    table_cell(table, style, "%s", human_bytes((double)line.after).text);
    table_cell(table, style, "%s", human_change((double)(line.after - line.before), "bytes").text);
    table_cell(table, style, "%s", line.title);
}

void print_memory_change(const struct memory_account *before, const struct memory_account *after,
                         FILE *out) {
    struct line_changes changes = match_lines(before, after);
    struct table table = {0};
    table_column(&table, "before", ALIGN_RIGHT);
    table_column(&table, "after", ALIGN_RIGHT);
    table_column(&table, "change", ALIGN_RIGHT);
    table_column(&table, "memory", ALIGN_LEFT);
    add_change_row(
        &table,
        (struct line_change){NULL, title_of_total(after), before->total_bytes, after->total_bytes},
        STYLE_BOLD);
    for (size_t i = 0; i < changes.count; i++)
        add_change_row(&table, changes.items[i], STYLE_PLAIN);
    fputc('\n', out);
    table_print(&table, out);
    print_remarks(after, out);
}

json_t *json_memory_change(const struct memory_account *before,
                           const struct memory_account *after) {
    struct line_changes changes = match_lines(before, after);
    json_t *lines = json_object();
    for (const struct line_change *line = changes.items; line < changes.items + changes.count;
         line++)
        json_object_set_new(lines, line->key, json_integer(line->after - line->before));
    return json_pack("{s:I, s:o}", "total", (json_int_t)(after->total_bytes - before->total_bytes),
                     "lines", lines);
}
