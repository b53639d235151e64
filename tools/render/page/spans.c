#include "tools/render/page/spans.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"

#include <stdlib.h>

static int compare_portions(const void *left, const void *right) {
    const struct portion *a = left, *b = right;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    if (a->born != b->born)
        return a->born < b->born ? -1 : 1;
    return (a->amount > b->amount) - (a->amount < b->amount);
}

static portion_list portions_of(struct spans *spans, const struct measure *measure,
                                const uint32_t *sites) {
    portion_list portions = {0};
    profile_text born_key = profile_find_string(measure->profile, LABEL_BORN);
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate estimate = estimate_of(measure, sample);
        if (estimate.amount == 0)
            continue;
        const struct profile_label *born = profile_find_label(measure->profile, sample, born_key);
        struct portion *portion = APPEND(portions);
        *portion = (struct portion){
            .site = sites[sample],
            .first_dump = spans->dump_count,
            .born = born ? born->number : 0,
            .amount = estimate.amount,
            .noise = estimate.amount > 0 ? estimate.gains : estimate.losses,
        };
    }
    SORT(portions, compare_portions);
    return portions;
}

static bool fits_latest_span(const struct spans *spans, const struct portion *portion) {
    size_t at = spans->site.count - 1;
    return spans->site.count && spans->site.items[at] == portion->site &&
           spans->first.items[at] == portion->first_dump &&
           spans->last.items[at] == spans->dump_count - 1 &&
           (spans->amount.items[at] > 0) == (portion->amount > 0);
}

// Ends a portion with the last dump so far. Portions come in order of site and birth, so those that
// began and ended together come together, and share a span.
static void close_portion(struct spans *spans, const struct portion *portion) {
    if (!fits_latest_span(spans, portion)) {
        APPEND(spans->site);
        APPEND(spans->first);
        APPEND(spans->last);
        APPEND(spans->amount);
        ARRAY_EXTEND(spans->noise, 3);
    }
    size_t at = spans->site.count - 1;
    spans->site.items[at] = portion->site;
    spans->first.items[at] = portion->first_dump;
    spans->last.items[at] = spans->dump_count - 1;
    spans->amount.items[at] += (double)portion->amount;
    spans->noise.items[3 * at] += portion->noise.variance;
    spans->noise.items[3 * at + 1] += portion->noise.weighted_step;
    spans->noise.items[3 * at + 2] += portion->noise.weighted_size;
}

// For portions of equal site, birth and amount. Exact ones are interchangeable. Sampled ones are
// the same only if they come from the same picks: two estimates that are equal by chance each have
// their own noise, which must not cancel in a comparison.
static bool is_same_portion(const struct portion *earlier, const struct portion *later,
                            const struct measure *measure, bool is_paired) {
    if (earlier->noise.variance == 0 && later->noise.variance == 0)
        return true;
    return is_paired && (later->born || measure->is_cumulative);
}

void spans_add_dump(struct spans *spans, const struct measure *measure, const uint32_t *sites,
                    bool is_paired) {
    portion_list now = portions_of(spans, measure, sites);
    size_t at = 0;
    ARRAY_EACH (earlier, spans->open) {
        while (at < now.count && compare_portions(&now.items[at], earlier) < 0)
            at++;
        if (at < now.count && compare_portions(&now.items[at], earlier) == 0 &&
            is_same_portion(earlier, &now.items[at], measure, is_paired))
            now.items[at++].first_dump = earlier->first_dump;
        else
            close_portion(spans, earlier);
    }
    free(spans->open.items);
    spans->open = now;
    spans->dump_count++;
}

json_t *spans_pack(struct spans *spans, struct payload *payload) {
    ARRAY_EACH (portion, spans->open)
        close_portion(spans, portion);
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
