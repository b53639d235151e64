#include "tools/agent/push/push_settings.h"

#include "tools/agent/schedule.h"
#include "tools/base/memory.h"

#include <string.h>

const char *const PROTOCOL_NAMES[] = {"pyroscope", "cloud-profiler", NULL};

const char *find_push_label(const struct push_label *labels, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(labels[i].name, name) == 0)
            return labels[i].value;
    return NULL;
}

static char *trimmed(char *text) {
    text += strspn(text, " ");
    for (char *end = strchr(text, 0); end > text && end[-1] == ' ';)
        *--end = '\0';
    return text;
}

static const char *add_labels(const struct flag *flag, const char *text) {
    struct push_settings *settings = flag->value;
    char *rest = strdup(text); // the labels point into it until the command ends
    for (char *value; (value = strsep(&rest, ","));) {
        const char *name = trimmed(strsep(&value, "="));
        if (!*name || !value || !*(value = trimmed(value)))
            return "expected KEY=VALUE";
        if (find_push_label(settings->labels.items, settings->labels.count, name))
            return "that label has been given already";
        *APPEND(settings->labels) = (struct push_label){name, value};
    }
    return NULL;
}

const struct flag_kind FLAG_PUSH_LABELS = {add_labels, COMPLETE_NOTHING};

bool push_settings_check(const struct push_settings *settings, struct failure *failure) {
    if (!settings->url)
        return fail(failure, "give the store's address with --to URL; there is no default");
    if (!settings->service)
        return fail(failure, "give the service's name with --service NAME");
    if (settings->labels.count > MAX_USER_LABELS)
        return fail(failure, "--label: there is room for %d labels", MAX_USER_LABELS);
    if (settings->version &&
        find_push_label(settings->labels.items, settings->labels.count, "version"))
        return fail(failure, "give --version or --label version=, not both");
    if (!is_allowed_interval(settings->interval_ns))
        return fail(failure, "the interval between pushes must be from 10ms to 24h");
    if (!is_allowed_interval(settings->timeout_ns))
        return fail(failure, "--timeout: expected a time from 10ms to 24h");
    if (settings->max_samples == 0 || settings->max_bytes < 4 * KIB)
        return fail(failure, "--max-samples is at least 1, and --max-size at least 4K");
    return true;
}
