#include "tools/page/spans.h"

#include "dump/profile/heap_profile.h"

#include <stdlib.h>

static int compare_holdings(const void *left, const void *right) {
    const struct holding *a = left, *b = right;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    if (a->born != b->born)
        return a->born < b->born ? -1 : 1;
    return (a->amount > b->amount) - (a->amount < b->amount);
}

static holding_list holdings_of(struct spans *spans, const struct measure *measure,
                                const uint32_t *sites) {
    holding_list holdings = {0};
    profile_text born_key = profile_find_string(measure->profile, LABEL_BORN);
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate estimate = estimate_of(measure, sample);
        if (estimate.amount == 0)
            continue;
        const struct profile_label *born = profile_find_label(measure->profile, sample, born_key);
        struct holding *holding = ARRAY_EXTEND(holdings, 1);
        if (!holding) {
            spans->out_of_memory = true;
            break;
        }
        *holding = (struct holding){
            .site = sites[sample],
            .first_dump = spans->dump_count,
            .born = born ? born->number : 0,
            .amount = estimate.amount,
            .noise = estimate.amount > 0 ? estimate.gains : estimate.losses,
        };
    }
    if (holdings.count)
        qsort(holdings.items, holdings.count, sizeof *holdings.items, compare_holdings);
    return holdings;
}

static bool fits_latest_span(const struct spans *spans, const struct holding *holding) {
    size_t at = spans->site.count - 1;
    return spans->site.count && spans->site.items[at] == holding->site &&
           spans->first.items[at] == holding->first_dump &&
           spans->last.items[at] == spans->dump_count - 1 &&
           (spans->amount.items[at] > 0) == (holding->amount > 0);
}

// Ends a holding with the last dump so far. Holdings come in order of site and birth, so those that
// began and ended together come together, and share a span.
static void close_holding(struct spans *spans, const struct holding *holding) {
    if (!spans->out_of_memory && !fits_latest_span(spans, holding))
        spans->out_of_memory = !ARRAY_EXTEND(spans->site, 1) || !ARRAY_EXTEND(spans->first, 1) ||
                               !ARRAY_EXTEND(spans->last, 1) || !ARRAY_EXTEND(spans->amount, 1) ||
                               !ARRAY_EXTEND(spans->noise, 3);
    if (spans->out_of_memory)
        return;
    size_t at = spans->site.count - 1;
    spans->site.items[at] = holding->site;
    spans->first.items[at] = holding->first_dump;
    spans->last.items[at] = spans->dump_count - 1;
    spans->amount.items[at] += (double)holding->amount;
    spans->noise.items[3 * at] += holding->noise.variance;
    spans->noise.items[3 * at + 1] += holding->noise.weighted_step;
    spans->noise.items[3 * at + 2] += holding->noise.weighted_size;
}

// Two estimates that are equal by chance each have their own noise, which must not cancel.
static bool is_same_holding(const struct holding *earlier, const struct holding *later,
                            const struct measure *measure, bool is_paired) {
    if (earlier->noise.variance == 0 && later->noise.variance == 0)
        return true;
    return is_paired && (later->born || measure->is_cumulative);
}

void spans_add_dump(struct spans *spans, const struct measure *measure, const uint32_t *sites,
                    bool is_paired) {
    holding_list now = holdings_of(spans, measure, sites);
    size_t at = 0;
    ARRAY_EACH (earlier, spans->open) {
        while (at < now.count && compare_holdings(&now.items[at], earlier) < 0)
            at++;
        if (at < now.count && compare_holdings(&now.items[at], earlier) == 0 &&
            is_same_holding(earlier, &now.items[at], measure, is_paired))
            now.items[at++].first_dump = earlier->first_dump;
        else
            close_holding(spans, earlier);
    }
    free(spans->open.items);
    spans->open = now;
    spans->dump_count++;
}

json_t *spans_pack(struct spans *spans, struct payload *payload) {
    ARRAY_EACH (holding, spans->open)
        close_holding(spans, holding);
    if (spans->out_of_memory)
        return NULL;
    json_t *site = payload_add_u32(payload, &spans->site);
    json_t *first = payload_add_u32(payload, &spans->first);
    json_t *last = payload_add_u32(payload, &spans->last);
    json_t *amount = payload_add_f64(payload, &spans->amount);
    json_t *noise = payload_add_f32(payload, &spans->noise);
    return json_pack("{so so so so so}", "site", site, "first", first, "last", last, "amount",
                     amount, "noise", noise);
}

void spans_end(struct spans *spans) {
    free(spans->open.items);
    free(spans->site.items);
    free(spans->first.items);
    free(spans->last.items);
    free(spans->amount.items);
    free(spans->noise.items);
}
