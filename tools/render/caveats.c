#include "tools/render/caveats.h"

#include "tools/analysis/stats/facts.h"
#include "tools/base/message.h"
#include "tools/render/report_parts.h"

bool is_live_heap(const struct measure *measure) {
    return measure->kind.family == FAMILY_HEAP && !measure->is_cumulative && !measure->is_peak;
}

static void add_once(json_t **list, const char *text) {
    json_t *sentence = json_text(text);
    if (!*list)
        *list = json_array();
    for (size_t i = 0; i < json_array_size(*list); i++) {
        if (json_equal(json_array_get(*list, i), sentence)) {
            json_decref(sentence);
            return;
        }
    }
    json_array_append_new(*list, sentence);
}

void caveats_warn(struct caveats *caveats, const char *text) {
    add_once(&caveats->warnings, text);
}

void caveats_note(struct caveats *caveats, const char *text) {
    add_once(&caveats->notes, text);
}

void caveats_add_warnings_of(struct caveats *caveats, const struct profile *profile) {
    if (!caveats->warnings)
        caveats->warnings = json_array();
    json_add_warnings(caveats->warnings, profile);
}

void caveats_add_warnings_for(struct caveats *caveats, const struct profile *profile,
                              const char *type) {
    caveats_add_warnings_of(caveats, profile);
    const struct kind *kind = type ? kind_named(type) : NULL;
    if (kind)
        json_add_warnings_of(caveats->warnings, profile, kind->name);
    if (kind && kind->family == FAMILY_MAPPINGS)
        caveats_drop_nothing_sampled(caveats);
}

void caveats_set_coverage(struct caveats *caveats, struct coverage coverage) {
    caveats->coverage = coverage;
    if (*coverage.warning)
        caveats_warn(caveats, coverage.warning);
}

void caveats_drop_nothing_sampled(struct caveats *caveats) {
    for (size_t i = json_array_size(caveats->warnings); i-- > 0;)
        if (says_nothing_was_sampled(json_string_value(json_array_get(caveats->warnings, i))))
            json_array_remove(caveats->warnings, i);
}

void caveats_end(struct caveats *caveats) {
    json_decref(caveats->warnings);
    json_decref(caveats->notes);
}

void print_caveats(const struct caveats *caveats, FILE *out) {
    if (caveats->coverage.is_known)
        fprintf(out, "%s\n", caveats->coverage.sentence);
    for (size_t i = 0; i < json_array_size(caveats->notes); i++)
        print_paragraph(out, json_string_value(json_array_get(caveats->notes, i)), 0);
    for (size_t i = 0; i < json_array_size(caveats->warnings); i++)
        print_warning(out, json_string_value(json_array_get(caveats->warnings, i)));
}

static void extend_list(json_t *document, const char *key, json_t *sentences) {
    if (!json_object_get(document, key))
        json_object_set_new(document, key, json_array());
    json_array_extend(json_object_get(document, key), sentences);
}

void json_add_caveats(json_t *document, const struct caveats *caveats) {
    const struct coverage *coverage = &caveats->coverage;
    extend_list(document, "warnings", caveats->warnings);
    extend_list(document, "notes", caveats->notes);
    json_object_set_new(document, "coverage",
                        coverage->is_known
                            ? json_pack("{s:o, s:o, s:b}", "rss",
                                        json_amount(coverage->resident_bytes), "explained",
                                        json_amount(coverage->explained_bytes), "is_growth",
                                        coverage->is_growth)
                            : json_null());
}

void mention_idle_folds(const struct naming *naming, const struct profile *const *profiles,
                        size_t count) {
    if (!naming->wrappers.count)
        return;
    bool *has_folded = calloc(naming->wrappers.count, sizeof *has_folded);
    for (size_t i = 0; i < count; i++) {
        struct namer *namer = profiles[i] ? namer_new(profiles[i], naming) : NULL;
        for (size_t fold = 0; namer && fold < naming->wrappers.count; fold++)
            has_folded[fold] |= namer_has_folded(namer, fold);
        namer_free(namer);
    }
    for (size_t fold = 0; fold < naming->wrappers.count; fold++)
        if (!has_folded[fold])
            say("--fold '%s' matches nothing; it must match a whole name",
                naming->wrappers.items[fold]);
    free(has_folded);
}
