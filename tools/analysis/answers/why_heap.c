// The findings for live objects: which rows get a line, and what becomes of the rest.
#include "tools/analysis/answers/why_drawing.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"

#include <math.h>
#include <sys/param.h>

#define UNJUDGED_FACTOR 2.5 // a row with no verdict and no suspicion needs this much more
enum { MOST_ROWS = 6 };

// Samples can come to more than is resident: by chance, or since objects were never touched.
static void fit_rows_to_rss(struct drawing *drawing, why_finding_list *rows) {
    double sampled = (double)why_bytes_in(rows),
           room = (double)MAX(drawing_unplaced_bytes(drawing), 0);
    double live = fmin(fmax(drawing->residence.bytes[PLACE_LIVE], 0), room);
    if (!drawing->residence.is_known)
        live = room;
    if (sampled <= (live + room) / 2)
        return;
    ARRAY_EACH (row, *rows)
        row->bytes = (int64_t)((double)row->bytes * live / sampled);
    if (!drawing_is_notable(drawing, -drawing_line_bytes(drawing, "untouched")))
        return;
    char *note = format_text("%s of the live heap was never touched, or is in swap. The rows are "
                             "scaled down to what is resident; `heaptally top` has them whole.",
                             human_bytes((double)-drawing_line_bytes(drawing, "untouched")).text);
    caveats_note(&drawing->answer->caveats, note);
    free(note);
}

static void mark_pools(struct why_finding *row) {
    if (strcmp(row->name, NAME_GLIB_POOLS) != 0)
        return;
    int64_t bytes = row->bytes;
    const char *type = row->type;
    why_finding_end(row); // its callers and holder are those of the blocks' first users
    *row = (struct why_finding){WHY_UNSEEN, .bytes = bytes, .name = strdup(NAME_GLIB_POOLS),
                                .type = type, .place = strdup(NAME_GLIB_POOLS)};
    why_set_advice(row, strdup("GLib hands this out again, to callers that are not seen. Start the "
                               "program with G_SLICE=always-malloc, as `heaptally run` does."));
}

// Rows too small for a line of their own, by kind. Together they may still be a trouble.
static void add_smaller_rows(struct drawing *drawing, const why_finding_list *rows) {
    struct why_finding sums[WHY_KIND_COUNT] = {0};
    size_t counts[WHY_KIND_COUNT] = {0};
    ARRAY_EACH (row, *rows) {
        if (!row->name)
            continue;
        sums[row->kind].bytes += row->bytes;
        sums[row->kind].bytes_per_hour += row->bytes_per_hour;
        sums[row->kind].name = sums[row->kind].name ?: row->name;
        counts[row->kind]++;
    }
    for (enum why_kind kind = 0; kind < WHY_OTHER; kind++) {
        if (why_is_trouble(kind) && counts[kind] > 1 &&
            sums[kind].bytes >= 2 * drawing->least_bytes) {
            why_add_phrase(
                drawing->answer, kind, sums[kind].bytes,
                format_text("%zu smaller rows, such as %s", counts[kind], sums[kind].name),
                kind == WHY_LOST ? "`heaptally holders` lists them."
                                 : "`heaptally leaks` lists them.")
                ->bytes_per_hour = sums[kind].bytes_per_hour;
            continue;
        }
        sums[WHY_OTHER].bytes += sums[kind].bytes;
        counts[WHY_OTHER] += counts[kind];
        if (kind != WHY_LOST || !counts[kind])
            continue;
        char *note = format_text("A little is lost too: about %s, most in %s.",
                                 human_bytes((double)sums[kind].bytes).text, sums[kind].name);
        caveats_note(&drawing->answer->caveats, note);
        free(note);
    }
    if (sums[WHY_OTHER].bytes > 0)
        why_add_phrase(drawing->answer, WHY_OTHER, sums[WHY_OTHER].bytes,
                       format_text("the rest of the heap, in %zu small row%s", counts[WHY_OTHER],
                                   counts[WHY_OTHER] == 1 ? "" : "s"),
                       NULL);
}

int64_t draw_heap(struct drawing *drawing, const struct leak_report *verdicts,
                  const struct profile *scanned) {
    why_finding_list rows = drawing_rows(drawing, KINDS[HEAP_INUSE_SPACE].name, verdicts, scanned);
    // Whether a row is more than noise goes by its samples, whatever it is scaled to.
    ARRAY_EACH (row, rows) {
        bool is_unjudged = verdicts && row->kind == WHY_UNCLEAR && !row->is_suspicious;
        if ((double)row->bytes < (double)drawing->least_bytes * (is_unjudged ? UNJUDGED_FACTOR : 1))
            row->type = NULL;
        mark_pools(row);
    }
    fit_rows_to_rss(drawing, &rows);
    SORT(rows, why_worst_first);
    int64_t unclear_bytes = 0;
    size_t count = drawing->answer->findings.count, trouble_count = 0;
    ARRAY_EACH (row, rows) {
        unclear_bytes += row->kind == WHY_UNCLEAR ? row->bytes : 0;
        if (!row->type || count >= MOST_ROWS ||
            (why_is_trouble(row->kind) && trouble_count++ >= MOST_TROUBLES))
            continue;
        // Only the first row that lacks evidence says so.
        if (row->kind == WHY_UNCLEAR && count)
            why_set_advice(row, row->is_suspicious && !trouble_count && row->advice
                                    ? strdup(row->advice)
                                    : NULL);
        why_add_row(drawing->answer, row);
        count++;
    }
    add_smaller_rows(drawing, &rows);
    why_end_rows(&rows);
    return unclear_bytes;
}
