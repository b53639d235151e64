// heaptally ps: the profiled processes that the user may see.
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/cli/shared_flags.h"
#include "tools/proc/pid.h"
#include "tools/proc/process.h"
#include "tools/proc/process_list.h"
#include "tools/render/json.h"
#include "tools/render/table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct row {
    struct process_entry entry;          // zeroed if the process has gone
    double live_bytes, peak_bytes, rate; // NAN where the ledger cannot be read
    char program[sizeof((struct ledger_header *)0)->program];
};

typedef ARRAY(struct row) row_list;

static bool wants_json;

static bool read_row(pid_t pid, struct row *row, struct failure *failure) {
    struct ledger_header header;
    *row = (struct row){.live_bytes = NAN, .peak_bytes = NAN, .rate = NAN};
    bool is_read = process_header_of(pid, &header, failure);
    if (is_read) {
        row->live_bytes = (double)ledger_live_bytes(&header);
        row->peak_bytes = (double)header.peak_bytes;
        row->rate = (double)ledger_current_rate(&header);
        memcpy(row->program, header.program, sizeof row->program);
    }
    if (!process_describe(pid, &row->entry) && is_read)
        return fail_because(failure, CAUSE_GONE, "process %d: it has exited", pid);
    return is_read;
}

static void add_row(row_list *rows, const struct row *row) {
    *APPEND(*rows) = *row;
}

// A process whose memory is closed to us is still listed, and the first reason is given.
static void find_all(row_list *rows) {
    pid_list pids;
    if (!process_list_all(&pids))
        die("/proc: %s", strerror(errno));
    bool has_explained = false;
    ARRAY_EACH (pid, pids) {
        struct row row;
        struct failure failure;
        if (!read_row(*pid, &row, &failure)) {
            if (failure.cause == CAUSE_GONE || failure.cause == CAUSE_UNPROFILED || !row.entry.pid)
                continue;
            if (!has_explained)
                say("%s", failure.text);
            has_explained = true;
        }
        add_row(rows, &row);
    }
    free(pids.items);
}

static bool find_named(char **operands, row_list *rows) {
    bool has_all = true;
    for (; *operands; operands++) {
        pid_t pid;
        struct row row;
        struct failure failure;
        if (!parse_pid(*operands, &pid))
            die("'%s' is not a process id", *operands);
        if (read_row(pid, &row, &failure)) {
            add_row(rows, &row);
        } else {
            say("%s", failure.text);
            has_all = false;
        }
    }
    return has_all;
}

static void print_json(const row_list *rows) {
    json_t *list = json_array();
    ARRAY_EACH (row, *rows)
        json_array_append_new(
            list,
            json_pack("{si si so so so so so}", "pid", row->entry.pid, "parent", row->entry.parent,
                      "program", json_text(row->program[0] ? row->program : NULL), "live_bytes",
                      json_amount(row->live_bytes), "peak_bytes", json_amount(row->peak_bytes),
                      "resident_bytes", json_amount((double)row->entry.resident_bytes), "rate",
                      json_amount(row->rate)));
    json_print(json_pack("{so}", "rows", list), stdout);
}

static void add_size(struct table *table, double bytes) {
    table_cell(table, STYLE_PLAIN, "%s", isnan(bytes) ? "?" : human_bytes(bytes).text);
}

static void print_table(const row_list *rows) {
    static const char *const NUMBER_TITLES[] = {"pid", "parent", "live", "peak", "RSS", "rate"};
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(NUMBER_TITLES); i++)
        table_column(&table, NUMBER_TITLES[i], ALIGN_RIGHT);
    table_column(&table, "program", ALIGN_LEFT);
    ARRAY_EACH (row, *rows) {
        table_cell(&table, STYLE_PLAIN, "%d", row->entry.pid);
        table_cell(&table, STYLE_PLAIN, "%d", row->entry.parent);
        add_size(&table, row->live_bytes);
        add_size(&table, row->peak_bytes);
        add_size(&table, (double)row->entry.resident_bytes);
        if (row->rate == 0)
            table_cell(&table, STYLE_PLAIN, "off");
        else
            add_size(&table, row->rate);
        table_cell(&table, STYLE_BOLD, "%s", row->program[0] ? row->program : "?");
    }
    table_print(&table, stdout);
}

static int run_ps(int count, char **operands) {
    row_list rows = {0};
    bool has_all = find_named(operands, &rows);
    if (count == 0)
        find_all(&rows);
    if (wants_json)
        print_json(&rows);
    else if (rows.count)
        print_table(&rows);
    else if (count == 0)
        say("no process that you may look at runs with libheaptally.so");
    free(rows.items);
    return has_all ? EXIT_OK : EXIT_ERROR;
}

static const struct flag FLAGS[] = {JSON_FLAG(&wants_json), {0}};

static const struct example EXAMPLES[] = {
    {"heaptally ps", "Your own profiled processes; with sudo, everybody's."},
    {"heaptally ps --json 1234 1235", "Two of them, for a script."},
    {0},
};

const struct command PS_COMMAND = {
    .name = "ps",
    .summary = "list the profiled processes",
    .operands = "[PID...]",
    .max_operands = ANY_NUMBER,
    .description = "Shows each process's live heap and its high-water mark, which are estimates "
                   "from the samples, with its resident memory and its sampling rate. It reads the "
                   "memory only of processes that have libheaptally.so loaded.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_ps,
};
