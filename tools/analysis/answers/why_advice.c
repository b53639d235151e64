#include "tools/analysis/answers/why_parts.h"
#include "tools/base/memory.h"

const char *why_kind_name(enum why_kind kind) {
    static const char *const NAMES[WHY_KIND_COUNT] = {
        [WHY_LOST] = "lost",     [WHY_GROWING] = "growing", [WHY_FRAGMENTED] = "fragmented",
        [WHY_UNSEEN] = "unseen", [WHY_UNCLEAR] = "unclear", [WHY_STEADY] = "steady",
        [WHY_OTHER] = "other",
    };
    return NAMES[kind];
}

static char *advice_for_loss(enum why_cause cause) {
    if (cause == CAUSE_THROUGH_ANOTHER)
        return strdup("Nothing points to those objects. Release them, and this goes too: it needs "
                      "no free of its own.");
    if (cause == CAUSE_IN_CYCLES)
        return strdup("Only its own links point to it. Free it where the last pointer to it is "
                      "dropped or, if its "
                      "references are counted, make one of them weak.");
    if (cause == CAUSE_NEVER_RELEASED)
        return strdup("It has references that nothing owns. Add the missing Py_DECREF in the "
                      "extension that is given it, or returns it.");
    return strdup(
        "Nothing points to it any more. Free it on the path that drops the last pointer.");
}

static const char *advice_for_growth(enum why_cause cause) {
    switch (cause) {
    case CAUSE_HELD:
        return "Nothing is lost: bound or prune what holds it.";
    case CAUSE_DOUBTFUL:
        return "No sure pointer leads to it, so it is probably lost: free it once it has been "
               "used.";
    case CAUSE_UNCOLLECTED:
        return "It is in cycles that Python has not collected. Break them, or let gc run.";
    case CAUSE_MAPPED:
        return "Its mappings pile up: unmap them or, if they are an allocator's, bound what is in "
               "them.";
    default:
        return "It keeps what it allocates: free that, or bound what holds it.";
    }
}

char *why_advice_for_row(const struct why_finding *finding, enum why_cause cause,
                         const char *reason) {
    switch (finding->kind) {
    case WHY_LOST:
        return advice_for_loss(cause);
    case WHY_GROWING:
        return strdup(advice_for_growth(cause));
    case WHY_UNCLEAR:
        if (cause == CAUSE_AT_PEAK)
            return strdup("It was all live at once. To lower the peak, handle it in pieces, or let "
                          "go of it sooner.");
        return reason ? strdup(reason) : NULL;
    default:
        return NULL;
    }
}
