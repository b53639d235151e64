#include "tools/agent/push/protocol.h"

#include <regex.h>

size_t report_labels(const struct push_settings *settings, const struct profile *profile,
                     enum report_kind kind, struct push_label labels[MAX_REPORT_LABELS]) {
    const struct push_label own[] = {
        {"version", settings->version},
        {"instance", profile_fact(profile, FACT_HOST)},
        {"program", profile_fact(profile, FACT_PROGRAM)},
        // A series for each child of a busy script would use up the whole tenant's allowance.
        {"pid", kind == REPORT_BRIEF_RUN ? NULL : profile_fact(profile, FACT_PID)},
        {"killed", kind == REPORT_LAST_HEAP ? "true" : NULL},
    };
    _Static_assert(COUNT_OF(own) + MAX_USER_LABELS == MAX_REPORT_LABELS, "room for all");
    size_t count = 0;
    ARRAY_EACH (label, settings->labels)
        labels[count++] = *label;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i].value && *own[i].value && !find_push_label(labels, count, own[i].name))
            labels[count++] = own[i];
    return count;
}

bool follows_rule(const char *text, const char *pattern) {
    regex_t rule;
    if (regcomp(&rule, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool follows = regexec(&rule, text, 0, NULL, 0) == 0;
    regfree(&rule);
    return follows;
}
