#include "dump/base/units.h"
#include "tools/base/memory.h"
#include "tools/cli/command.h"

#include <string.h>

static const char *set_switch(const struct flag *flag, __attribute__((unused)) const char *text) {
    *(bool *)flag->value = true;
    return NULL;
}

static const char *set_text(const struct flag *flag, const char *text) {
    *(const char **)flag->value = text;
    return *text ? NULL : "expected a value";
}

static const char *add_text(const struct flag *flag, const char *text) {
    text_list *list = flag->value;
    *APPEND(*list) = text;
    return *text ? NULL : "expected a value";
}

static const char *set_count(const struct flag *flag, const char *text) {
    return parse_count(text, flag->value) ? NULL : "expected a whole number";
}

static const char *set_size(const struct flag *flag, const char *text) {
    return parse_size(text, flag->value) ? NULL : "expected a size, such as 512K or 10M";
}

static const char *set_duration(const struct flag *flag, const char *text) {
    return parse_duration(text, flag->value) ? NULL : "expected a time, such as 30s or 5m";
}

static const char *set_choice(const struct flag *flag, const char *text) {
    static char expected[256];
    expected[0] = '\0';
    for (int i = 0; flag->choices[i]; i++) {
        if (text_is(text, flag->choices[i])) {
            *(int *)flag->value = i;
            return NULL;
        }
        const char *before = i == 0 ? "expected " : flag->choices[i + 1] ? ", " : " or ";
        size_t used = strlen(expected);
        snprintf(expected + used, sizeof expected - used, "%s%s", before, flag->choices[i]);
    }
    return expected;
}

const struct flag_kind FLAG_SWITCH = {set_switch, COMPLETE_NOTHING};
const struct flag_kind FLAG_ALL = {set_switch, COMPLETE_NOTHING};
const struct flag_kind FLAG_TEXT = {set_text, COMPLETE_NOTHING};
const struct flag_kind FLAG_FILE = {set_text, COMPLETE_FILE};
const struct flag_kind FLAG_DIRECTORY = {set_text, COMPLETE_DIRECTORY};
const struct flag_kind FLAG_TEXTS = {add_text, COMPLETE_NOTHING};
const struct flag_kind FLAG_COUNT = {set_count, COMPLETE_NOTHING};
const struct flag_kind FLAG_SIZE = {set_size, COMPLETE_NOTHING};
const struct flag_kind FLAG_DURATION = {set_duration, COMPLETE_NOTHING};
const struct flag_kind FLAG_CHOICE = {set_choice, COMPLETE_NOTHING};
