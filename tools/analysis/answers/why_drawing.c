#include "tools/analysis/answers/why_drawing.h"

#include "tools/analysis/stats/estimate.h"
#include "tools/base/memory.h"

// Memory outside live objects is worth a finding from this share on, and from NOTABLE_BYTES.
#define NOTABLE_SHARE 0.2
// What only may be a trouble ranks with a sure one of this share of its size.
#define SUSPICION_WEIGHT 0.25
#define LEAST_HEAP_GROWTH_BYTES (256.0 * KIB) // the error of what jemalloc counts

int64_t drawing_line_bytes(const struct drawing *drawing, const char *key) {
    for (size_t i = 0; i < drawing->account.line_count; i++)
        if (strcmp(drawing->account.lines[i].key, key) == 0)
            return drawing->account.lines[i].bytes;
    return 0;
}

int64_t why_bytes_in(const why_finding_list *findings) {
    int64_t bytes = 0;
    ARRAY_EACH (finding, *findings)
        bytes += finding->bytes;
    return bytes;
}

int64_t drawing_unplaced_bytes(const struct drawing *drawing) {
    return drawing->answer->total_bytes - why_bytes_in(&drawing->answer->findings);
}

bool drawing_is_notable(const struct drawing *drawing, int64_t bytes) {
    return bytes >= NOTABLE_BYTES &&
           (double)bytes >= NOTABLE_SHARE * (double)drawing->answer->total_bytes;
}

struct why_finding *why_add_phrase(struct why_answer *answer, enum why_kind kind, int64_t bytes,
                                   char *phrase, const char *advice) {
    struct why_finding *finding = APPEND(answer->findings);
    *finding = (struct why_finding){.kind = kind,
                                    .bytes = bytes,
                                    .name = phrase,
                                    .place = strdup(phrase),
                                    .advice = advice ? strdup(advice) : NULL};
    return finding;
}

struct why_finding *why_add_row(struct why_answer *answer, struct why_finding *row) {
    struct why_finding *finding = APPEND(answer->findings);
    *finding = *row;
    *row = (struct why_finding){0};
    return finding;
}

void why_set_advice(struct why_finding *finding, char *advice) {
    free(finding->advice);
    finding->advice = advice;
}

void why_end_rows(why_finding_list *rows) {
    ARRAY_EACH (row, *rows)
        why_finding_end(row);
    free(rows->items);
}

why_finding_list drawing_rows(const struct drawing *drawing, const char *type,
                              const struct leak_report *verdicts, const struct profile *scanned) {
    why_finding_list rows = {0};
    double growth = drawing->growth.bytes[PLACE_LIVE];
    double pace = growth >= LEAST_HEAP_GROWTH_BYTES ? growth / drawing->hours : 0;
    why_find_rows(&(struct row_question){drawing->profile, type, verdicts, scanned,
                                         drawing->least_bytes, pace, .member = -1},
                  &rows);
    return rows;
}

static double badness(const struct why_finding *finding) {
    return (double)finding->bytes * (why_is_trouble(finding->kind) ? 1
                                     : finding->is_suspicious      ? SUSPICION_WEIGHT
                                                                   : 0);
}

int why_worst_first(const void *left, const void *right) {
    const struct why_finding *a = left, *b = right;
    bool is_a_last = a->kind == WHY_OTHER, is_b_last = b->kind == WHY_OTHER;
    if (is_a_last != is_b_last)
        return is_a_last ? 1 : -1;
    if (badness(a) != badness(b))
        return badness(a) > badness(b) ? -1 : 1;
    return larger_first(a->bytes, b->bytes) ?: strcmp(a->name, b->name);
}
