#include "tools/analysis/answers/holders.h"

bool find_holders(struct holders_answer *answer, struct profile *profile, const char *name,
                  const struct naming *naming, const struct filter *filter,
                  struct failure *failure) {
    *answer = (struct holders_answer){0};
    struct selection *selection = &answer->selection;
    if (!selection_begin(selection, profile, name, "inuse_space", failure) ||
        !selection_filter(selection, profile, filter, failure))
        return false;
    answer->namer = namer_new(profile, naming);
    holdings_find(&answer->holdings, &selection->measure, answer->namer);
    find_rows(&selection->measure, answer->namer, ORDER_BY_FLAT, &answer->rows);
    size_t count = 0;
    ARRAY_EACH (row, answer->rows)
        if (holding_of(&answer->holdings, row->name))
            answer->rows.items[count++] = *row;
    answer->rows.count = count;
    return true;
}

void holders_answer_end(struct holders_answer *answer) {
    free(answer->rows.items);
    holdings_end(&answer->holdings);
    namer_free(answer->namer);
    selection_end(&answer->selection);
}
