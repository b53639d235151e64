#include "tools/render/page/verdicts.h"

#include "tools/render/json.h"

bool verdicts_begin(struct verdicts *verdicts, const char *mapped_type) {
    *verdicts = (struct verdicts){leak_study_new(), leak_study_new(), mapped_type};
    if (verdicts->mappings && mapped_type)
        leak_study_choose_type(verdicts->mappings, mapped_type);
    return verdicts->heap && verdicts->mappings;
}

void verdicts_end(struct verdicts *verdicts) {
    leak_study_free(verdicts->heap);
    leak_study_free(verdicts->mappings);
}

void verdicts_add_dump(struct verdicts *verdicts, const struct profile *profile,
                       struct namer *namer) {
    leak_study_add_named(verdicts->heap, profile, namer);
    if (verdicts->mapped_type)
        leak_study_add_named(verdicts->mappings, profile, namer);
}

// `mapped_type` is NULL for a row of the heap.
static json_t *describe_row(const struct leak_row *row, const char *mapped_type) {
    return json_pack("{so ss so so so ss sb}", "name", payload_text(row->name), "verdict",
                     leak_verdict_name(row->verdict), "bytes", json_amount(row->live_bytes),
                     "bytes_per_hour", json_amount(row->bytes_per_hour), "reason",
                     payload_text(row->reason), "type", mapped_type ? mapped_type : "inuse_space",
                     "is_mapping", mapped_type != NULL);
}

json_t *verdicts_pack(struct verdicts *verdicts, struct payload *payload) {
    const struct leak_report *heap = leak_study_finish(verdicts->heap);
    const struct leak_report *mappings = leak_study_finish(verdicts->mappings);
    if (!heap || !mappings)
        return NULL;
    json_t *rows = json_array();
    ARRAY_EACH (row, heap->rows)
        payload_append(payload, rows, describe_row(row, NULL));
    ARRAY_EACH (row, mappings->rows)
        if (row->is_suspicious)
            payload_append(payload, rows, describe_row(row, verdicts->mapped_type));
    return json_pack("{sI so so}", "dump_count", (json_int_t)heap->dump_count, "rows", rows,
                     "notes", payload_texts(payload, heap->notes.items, heap->notes.count));
}
