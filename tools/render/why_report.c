#include "tools/render/why_report.h"

#include "tools/analysis/stats/peak.h"
#include "tools/base/memory.h"
#include "tools/render/report_parts.h"

#include <sys/param.h>

enum { BYTES_WIDTH = 8, KIND_WIDTH = 10, INDENT = BYTES_WIDTH + KIND_WIDTH + 4, WIDTH = 100 };
enum { MOST_CALLERS = 3 };

char *why_heading(const struct why_answer *answer) {
    char *text = NULL;
    size_t size, others = answer->process_count - 1;
    FILE *out = open_memstream(&text, &size);
    fputs(answer->program ?: "a program", out);
    if (answer->pid)
        fprintf(out, " (pid %lld)", (long long)answer->pid);
    if (others)
        fprintf(out, " and %zu more process%s", others, others == 1 ? "" : "es");
    fprintf(out,
            answer->is_at_peak     ? ": the heap peaked at %s"
            : answer->total_is_rss ? ": RSS %s"
                                   : ": a heap of %s",
            human_bytes((double)answer->total_bytes).text);
    if (answer->bytes_per_hour > 0)
        fprintf(out, ", growing by %s an hour", human_bytes(answer->bytes_per_hour).text);
    close_memory_stream(out);
    return text;
}

char *why_peak_sentence(const struct why_answer *answer) {
    const struct why_peak *peak = &answer->peak;
    return peak->is_shown ? NULL
                          : past_peak_sentence(&(struct past_peak){peak->bytes, peak->time_ns,
                                                                   .pid = peak->pid,
                                                                   .row_bytes = peak->row_bytes},
                                               peak->place ?: peak->name);
}

static void print_sentences(FILE *out, const char *text, size_t indent, size_t width) {
    char *safe = terminal_text(text);
    fprintf(out, "%*s", (int)indent, "");
    print_wrapped(out, safe, indent, width);
    free(safe);
}

// A long name loses its end, but keeps its file and line. Callers follow as far as they fit.
static void print_place(FILE *out, const struct why_finding *finding, size_t room) {
    char *name = terminal_text(finding->name),
         *where = terminal_text(finding->place + strlen(finding->name));
    text_shorten(where, room / 2);
    text_shorten(name, room - text_width(where));
    set_style(out, finding->type ? STYLE_BOLD : STYLE_PLAIN);
    fprintf(out, "%s%s", name, where);
    set_style(out, STYLE_DIM);
    size_t used = text_width(name) + text_width(where);
    for (size_t i = 0; i < finding->callers.count && i < MOST_CALLERS && used <= room; i++) {
        char *caller = terminal_text(finding->callers.items[i]);
        used += strlen(" <- ") + text_width(caller);
        if (used <= room)
            fprintf(out, " <- %s", caller);
        free(caller);
    }
    set_style(out, STYLE_PLAIN);
    fputc('\n', out);
    free(name);
    free(where);
}

static void print_fact(FILE *out, const char *opening, const char *text, size_t width) {
    char *safe = terminal_text(text);
    text_shorten(safe, width - INDENT - strlen(opening));
    fprintf(out, "%*s%s%s\n", INDENT, "", opening, safe);
    free(safe);
}

static void print_finding(FILE *out, const struct why_answer *answer,
                          const struct why_finding *finding, size_t width) {
    bool is_of_peak = answer->is_at_peak && finding->kind == WHY_UNCLEAR;
    fprintf(out, "%*s  ", BYTES_WIDTH, human_bytes((double)finding->bytes).text);
    set_style(out, why_is_trouble(finding->kind) ? STYLE_RED
                   : finding->kind == WHY_STEADY ? STYLE_GREEN
                   : finding->kind == WHY_OTHER  ? STYLE_DIM
                                                 : STYLE_YELLOW);
    fprintf(out, "%-*s  ", KIND_WIDTH, is_of_peak ? "at peak" : why_kind_name(finding->kind));
    print_place(out, finding, width - INDENT);
    if (finding->library_call && finding->advice)
        print_fact(out, "allocated in ", finding->library_call, width);
    if (finding->holding && finding->advice)
        print_fact(out, "", finding->holding, width);
    if (finding->advice)
        print_sentences(out, finding->advice, INDENT, width);
}

static void print_as_text(const struct why_answer *answer, FILE *out) {
    size_t width = MAX(MIN(terminal_width(out) ?: WIDTH, WIDTH + INDENT), 2 * INDENT);
    char *heading = why_heading(answer), *peak = why_peak_sentence(answer);
    print_sentences(out, heading, 0, width);
    if (answer->summary)
        print_sentences(out, answer->summary, 0, width);
    fputc('\n', out);
    ARRAY_EACH (finding, answer->findings)
        print_finding(out, answer, finding, width);
    if (peak || answer->caveats.notes.count || answer->caveats.warnings.count)
        fputc('\n', out);
    if (peak)
        print_sentences(out, peak, 0, width);
    ARRAY_EACH (note, answer->caveats.notes)
        print_sentences(out, *note, 0, width);
    ARRAY_EACH (warning, answer->caveats.warnings)
        print_warning(out, *warning);
    free(heading);
    free(peak);
}

static json_t *json_if_known(int64_t number) {
    return number ? json_integer(number) : json_null();
}

static json_t *json_finding(const struct why_finding *finding) {
    return json_pack("{s:s, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "kind",
                     why_kind_name(finding->kind), "bytes", (json_int_t)finding->bytes,
                     "bytes_per_hour", json_amount(finding->bytes_per_hour), "name",
                     json_text(finding->name), "type", json_text(finding->type), "file",
                     json_text(finding->file), "line", json_if_known(finding->line), "callers",
                     json_sentences(&finding->callers), "library_call",
                     json_text(finding->library_call), "holder", json_text(finding->holder),
                     "holding", json_text(finding->holding), "advice", json_text(finding->advice));
}

json_t *json_why(const struct why_answer *answer) {
    json_t *findings = json_array(), *peak = json_null();
    ARRAY_EACH (finding, answer->findings)
        json_array_append_new(findings, json_finding(finding));
    if (answer->peak.bytes)
        peak =
            json_pack("{s:I, s:o, s:I, s:o}", "bytes", (json_int_t)answer->peak.bytes, "name",
                      json_text(answer->peak.name), "row_bytes", (json_int_t)answer->peak.row_bytes,
                      "time_ns", json_if_known(answer->peak.time_ns));
    return json_pack("{s:o, s:o, s:I, s:o, s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "program",
                     json_text(answer->program), "pid", json_if_known(answer->pid), "processes",
                     (json_int_t)answer->process_count, "rss",
                     answer->total_is_rss ? json_integer(answer->total_bytes) : json_null(),
                     "total", (json_int_t)answer->total_bytes, "at_peak", answer->is_at_peak,
                     "bytes_per_hour", json_amount(answer->bytes_per_hour), "summary",
                     json_text(answer->summary), "findings", findings, "peak", peak, "notes",
                     json_sentences(&answer->caveats.notes), "warnings",
                     json_sentences(&answer->caveats.warnings));
}

void print_why(const struct why_answer *answer, bool as_json, FILE *out) {
    if (as_json)
        json_print(json_why(answer), out);
    else
        print_as_text(answer, out);
}
