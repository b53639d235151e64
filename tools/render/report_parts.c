#include "tools/render/report_parts.h"

#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/time_profile.h"
#include "tools/analysis/stats/caveats.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <math.h>
#include <string.h>

// A chain of callers ends with the name that takes it past this, so that a row fits a wide
// terminal.
enum { CALLERS_MAX_BYTES = 60 };

// A caller's share of a row is shown if it is less than this much of the share before it. A smaller
// loss is within the noise, and would only clutter the chain.
#define NOTABLE_SHARE 0.95

bool shows_intervals(const struct measure *measure) {
    return measure->has_intervals && measure->rate > 0;
}

static struct human joined(struct human low, struct human high) {
    struct human human;
    snprintf(human.text, sizeof human.text, "%.21s to %.21s", low.text, high.text);
    return human;
}

struct human human_interval(struct interval interval, const char *unit) {
    return joined(human_amount(interval.low, unit), human_amount(interval.high, unit));
}

struct human human_change_interval(struct interval interval, const char *unit) {
    return joined(human_change(interval.low, unit), human_change(interval.high, unit));
}

static void print_sampling(FILE *out, const struct measure *measure) {
    double finest = number_fact(measure->profile, FACT_FINEST_RATE);
    const char *unit = kind_is_time(&measure->kind) ? "nanoseconds" : "bytes";
    if (measure->rate > 0 && finest > 0 && finest < measure->rate)
        fprintf(out, ", sampled every %s",
                human_interval((struct interval){finest, measure->rate}, unit).text);
    else if (measure->rate > 0)
        fprintf(out, ", sampled every %s", human_amount(measure->rate, unit).text);
    else if (measure->kind.sampling == SAMPLING_BY_BYTES && measure->profile->period == 1)
        fputs(", every allocation recorded", out);
}

static double peak_moment_ns(const struct measure *measure) {
    if (measure->kind.is_peak)
        return number_fact(measure->profile, FACT_PEAK_BORN);
    return number_fact(measure->profile,
                       measure->kind.family == FAMILY_MAPPINGS ? FACT_MAPPED_PEAK : FACT_PEAK);
}

void print_origin(FILE *out, const struct measure *measure, const char *name) {
    const struct profile *profile = measure->profile;
    const char *program = profile_fact(profile, FACT_PROGRAM);
    double pid = number_fact(profile, FACT_PID), peak_ns = peak_moment_ns(measure);
    print_text(out, program ? program : name);
    int64_t processes = count_fact(profile, FACT_PROCESSES, 0);
    if (processes)
        fprintf(out, " (%s process%s)", human_count((double)processes).text,
                processes == 1 ? "" : "es");
    else if (!isnan(pid))
        fprintf(out, " (pid %.0f)", pid);
    if (peak_ns < 10 * NS_PER_MS) // older ledgers have a clock that coarse
        fputs(" at its peak, just after its start", out);
    else if (!isnan(peak_ns))
        fprintf(out, " at its peak, %s after its start", human_duration(peak_ns).text);
    else if (profile->time_ns)
        fprintf(out, " at %s", human_time(profile->time_ns).text);
    if (profile->duration_ns > 0)
        fprintf(out, ", over %s", human_duration((double)profile->duration_ns).text);
    print_sampling(out, measure);
    fputc('\n', out);
}

void print_time_facts(FILE *out, const struct profile *profile) {
    double used_ns = number_fact(profile, FACT_CPU_USED);
    double unexplained_ns = number_fact(profile, FACT_CPU_UNEXPLAINED);
    if (used_ns > 0 && unexplained_ns >= 0)
        fprintf(out,
                "The kernel counted %s of CPU time, of which the samples do not explain %s (%s).\n",
                human_duration(used_ns).text, human_duration(unexplained_ns).text,
                human_share(unexplained_ns, used_ns).text);
    size_t position = 0;
    for (const char *wait; (wait = profile_next_fact(profile, FACT_WAIT, &position));) {
        print_text(out, wait);
        fputc('\n', out);
    }
}

static void json_add_time_facts(json_t *heading, const struct profile *profile) {
    json_t *waits = json_array();
    size_t position = 0;
    for (const char *wait; (wait = profile_next_fact(profile, FACT_WAIT, &position));)
        json_array_append_new(waits, json_text(wait));
    json_object_set_new(heading, "waits", waits);
    json_object_set_new(heading, "cpu_used_ns", json_amount(number_fact(profile, FACT_CPU_USED)));
    json_object_set_new(heading, "cpu_unexplained_ns",
                        json_amount(number_fact(profile, FACT_CPU_UNEXPLAINED)));
}

void print_warning(FILE *out, const char *text) {
    set_style(out, STYLE_YELLOW);
    fputs("warning: ", out);
    set_style(out, STYLE_PLAIN);
    print_text(out, text);
    fputc('\n', out);
}

static void print_caveats_from(const struct caveats *caveats, size_t first_warning, FILE *out) {
    if (caveats->coverage.is_known)
        fprintf(out, "%s\n", caveats->coverage.sentence);
    ARRAY_EACH (note, caveats->notes) {
        char *safe = terminal_text(*note);
        print_paragraph(out, safe, 0);
        free(safe);
    }
    for (size_t i = first_warning; i < caveats->warnings.count; i++)
        print_warning(out, caveats->warnings.items[i]);
}

void print_caveats(const struct caveats *caveats, FILE *out) {
    print_caveats_from(caveats, 0, out);
}

void print_heading(FILE *out, const struct selection *selection) {
    print_origin(out, &selection->measure, selection->name);
    print_selection(out, selection);
}

void print_selection(FILE *out, const struct selection *selection) {
    const struct measure *measure = &selection->measure;
    const struct estimate *total = &selection->total;
    print_text(out, measure->name);
    fprintf(out, ": %s", human_amount((double)total->amount, measure->unit).text);
    if (shows_intervals(measure))
        fprintf(out, " (95%%: %s)",
                human_interval(estimate_interval(total, measure), measure->unit).text);
    if (selection->whole != total->amount)
        fprintf(out, " selected, of %s",
                human_amount((double)selection->whole, measure->unit).text);
    fputc('\n', out);
    if (measure->is_peak && measure->rate > 0)
        fputs(
            "A sampled peak is the maximum of a noisy figure: it runs high, and has no interval.\n",
            out);
    print_time_facts(out, measure->profile);
    for (size_t i = 0; i < selection->own_warning_count; i++)
        print_warning(out, selection->caveats.warnings.items[i]);
    print_caveats_from(&selection->caveats, selection->own_warning_count, out);
}

void print_rows_left_out(FILE *out, size_t count, const char *what) {
    if (count)
        fprintf(out, "(%s more %s%s; -n 0 shows all)\n", human_count((double)count).text, what,
                count == 1 ? "" : "s");
}

void table_callers(struct table *table, const struct chain *callers) {
    char *text = format_text("%s", "");
    for (size_t i = 0; i < callers->count && strlen(text) < CALLERS_MAX_BYTES; i++) {
        char share[16] = "";
        if (callers->shares[i] < NOTABLE_SHARE * (i ? callers->shares[i - 1] : 1))
            snprintf(share, sizeof share, " (%.0f%%)", 100.0 * callers->shares[i]);
        char *longer = format_text("%s%s<- %s%s", text, i ? " " : "", callers->names[i], share);
        free(text);
        text = longer;
    }
    table_aside(table, text);
    free(text);
}

const char *recycled_mark(bool is_recycled) {
    return is_recycled ? " (recycled)" : "";
}

void explain_recycled(FILE *out, bool names_holders) {
    char *text = format_text(
        "(recycled): mostly dicts, lists, tuples or numbers, which Python recycles. The line made "
        "them first, and other code may be using them now. %s",
        names_holders ? "Trust the holder." : "`heaptally holders PID` names what keeps them.");
    fputc('\n', out);
    print_paragraph(out, text, 0);
    free(text);
}

void json_set_interval(json_t *object, const char *low_key, const char *high_key,
                       struct interval interval) {
    json_object_set_new(object, low_key, json_amount(interval.low));
    json_object_set_new(object, high_key, json_amount(interval.high));
}

static json_t *json_peak(const struct measure *measure) {
    if (!measure->is_peak)
        return json_null();
    return json_pack("{s:o, s:b}", "uptime_ns", json_amount(peak_moment_ns(measure)), "sampled",
                     measure->rate > 0);
}

json_t *json_sentences(const sentence_list *sentences) {
    json_t *list = json_array();
    ARRAY_EACH (text, *sentences)
        json_array_append_new(list, json_text(*text));
    return list;
}

void json_add_caveats(json_t *document, const struct caveats *caveats) {
    const struct coverage *coverage = &caveats->coverage;
    json_object_set_new(document, "warnings", json_sentences(&caveats->warnings));
    json_t *notes = json_sentences(&caveats->notes);
    if (json_object_get(document, "notes"))
        json_array_extend(json_object_get(document, "notes"), notes);
    else
        json_object_set(document, "notes", notes);
    json_decref(notes);
    json_object_set_new(document, "coverage",
                        coverage->is_known
                            ? json_pack("{s:o, s:o, s:b}", "rss",
                                        json_amount(coverage->resident_bytes), "explained",
                                        json_amount(coverage->explained_bytes), "is_growth",
                                        coverage->is_growth)
                            : json_null());
}

json_t *json_heading(const struct selection *selection) {
    const struct measure *measure = &selection->measure;
    const struct estimate *total = &selection->total;
    json_t *heading = json_pack("{s:o, s:o, s:I}", "type", json_text(measure->name), "unit",
                                json_text(measure->unit), "total", total->amount);
    json_set_interval(heading, "low", "high", estimate_interval(total, measure));
    json_object_set_new(heading, "unfiltered_total", json_integer(selection->whole));
    json_object_set_new(heading, "peak", json_peak(measure));
    json_object_set_new(heading, "warnings", json_sentences(&selection->caveats.warnings));
    if (kind_is_time(&measure->kind))
        json_add_time_facts(heading, measure->profile);
    return heading;
}

json_t *json_callers(const struct chain *callers) {
    json_t *names = json_array();
    for (size_t i = 0; i < callers->count; i++)
        json_array_append_new(names, json_text(callers->names[i]));
    return names;
}

void say_warnings(const struct profile *profile) {
    size_t position = 0;
    for (const char *text; (text = profile_next_fact(profile, FACT_WARNING, &position));)
        say("warning: %s", text);
}
