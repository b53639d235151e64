#include "sampler/ledger/labelled_sites.h"

enum { TEXT_BYTES = sizeof(((struct ledger_labelled_site *)0)->text) };
enum { BUDGET_SHARE = 16 }; // a table's records may take the cap divided by this

// A record joins the queue when nothing is live in it. If it is used again it is not taken out,
// which would need a second link: when it reaches the front it is skipped, or goes to the back once
// more.
enum idle_state { NOT_QUEUED, QUEUED, USED_WHILE_QUEUED };

static struct ledger_labelled_site *record_at(ledger_ref ref) {
    return ref ? ledger_at(ref) : NULL;
}

void labelled_site_rest(struct labelled_table *table, struct ledger_labelled_site *labelled) {
    if (labelled->idle_state != NOT_QUEUED) {
        SHARE(labelled->idle_state, USED_WHILE_QUEUED);
        return;
    }
    SHARE(labelled->idle_state, QUEUED);
    SHARE(labelled->next_idle, 0);
    if (table->first_idle)
        SHARE(record_at(table->last_idle)->next_idle, ledger_ref_of(labelled));
    else
        table->first_idle = ledger_ref_of(labelled);
    table->last_idle = ledger_ref_of(labelled);
}

static void add_spare(struct labelled_table *table, struct ledger_labelled_site *record) {
    SHARE(record->born, 0);
    SHARE(record->next_idle, table->first_spare);
    table->first_spare = ledger_ref_of(record);
    table->spare_count++;
}

static bool append_spare(struct labelled_table *table) {
    size_t size = sizeof(struct ledger_labelled_site);
    if (table->appended_bytes + size > ledger->cap_bytes / BUDGET_SHARE)
        return false;
    // Their budget is small enough for the part of the ledger that is kept from stacks.
    struct ledger_labelled_site *record =
        ledger_reserve(&table->appender, table->kind, size, LEDGER_ESSENTIAL);
    if (!record)
        return false;
    add_spare(table, record);
    ledger_publish(&table->appender, size);
    table->appended_bytes += size;
    return true;
}

// Frees the records of one idle label list. Its site has counted all that they did, so nothing
// moves.
static bool reclaim_one(struct labelled_table *table) {
    while (table->first_idle) {
        struct ledger_labelled_site *oldest = record_at(table->first_idle);
        bool was_used = oldest->idle_state == USED_WHILE_QUEUED;
        table->first_idle = oldest->next_idle;
        SHARE(oldest->idle_state, NOT_QUEUED);
        if (oldest->part.totals.live_objects > 0)
            continue;
        if (was_used) {
            labelled_site_rest(table, oldest);
            continue;
        }
        chains_remove(&table->by_hash, &oldest->part.link);
        for (struct ledger_labelled_site *record = oldest; record;
             record = record_at(record->more_text))
            add_spare(table, record);
        ledger_set_flag(LEDGER_LABELS_FOLDED);
        return true;
    }
    return false;
}

static bool has_text(const struct ledger_labelled_site *record, const struct label_text *labels) {
    for (size_t at = 0; at < labels->size;
         at += TEXT_BYTES, record = record_at(record->more_text)) {
        size_t left = labels->size - at;
        if (!record ||
            memcmp(record->text, labels->bytes + at, left < TEXT_BYTES ? left : TEXT_BYTES) != 0)
            return false;
    }
    return true;
}

// Rewrites a spare record word by word, with `born` last.
static struct ledger_labelled_site *fill_spare(struct labelled_table *table,
                                               const struct ledger_labelled_site *content) {
    struct ledger_labelled_site *record = record_at(table->first_spare);
    table->first_spare = record->next_idle;
    table->spare_count--;
    uint64_t *words = ledger_at(ledger_ref_of(record));
    for (size_t at = 0; at < sizeof *record; at += sizeof *words) {
        uint64_t word;
        memcpy(&word, (const char *)content + at, sizeof word);
        if (at != offsetof(struct ledger_labelled_site, born))
            SHARE(*(__attribute__((may_alias)) uint64_t *)&words[at / sizeof word], word);
    }
    SHARE(record->born, content->born);
    return record;
}

// The text goes in from its end, so that the first record appears only when all of it is there.
static struct ledger_labelled_site *add(struct labelled_table *table, ledger_ref site,
                                        uint32_t hash, const struct label_text *labels,
                                        uint64_t born) {
    size_t pieces = (labels->size + TEXT_BYTES - 1) / TEXT_BYTES;
    while (table->spare_count < pieces)
        if (!append_spare(table) && !reclaim_one(table))
            return NULL;
    struct ledger_labelled_site *record = NULL;
    while (pieces--) {
        struct ledger_labelled_site content = {
            .part.link.hash = hash,
            .born = born,
            .site = pieces == 0 ? site : 0,
            .more_text = record ? ledger_ref_of(record) : 0,
        };
        size_t at = pieces * TEXT_BYTES;
        memcpy(content.text, labels->bytes + at, record ? TEXT_BYTES : labels->size - at);
        record = fill_spare(table, &content);
    }
    chains_add(&table->by_hash, &record->part.link);
    return record;
}

struct ledger_labelled_site *labelled_site_for(struct labelled_table *table,
                                               const struct ledger_site *site,
                                               const struct label_text *labels, uint64_t born) {
    ledger_ref site_ref = ledger_ref_of(site);
    uint32_t hash = chains_hash(labels->bytes, labels->size, site_ref);
    struct ledger_labelled_site *found = chains_first(&table->by_hash, hash);
    while (found && (found->site != site_ref || !has_text(found, labels)))
        found = chains_next(&found->part.link);
    if (!found && !(found = add(table, site_ref, hash, labels, born)))
        ledger_count(&ledger->unlabelled_samples, 1);
    return found;
}
