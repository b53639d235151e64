#include "tools/render/json.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <math.h>
#include <stdlib.h>

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    char *valid = utf8_text(text);
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *json_amount(double amount) {
    if (!isfinite(amount))
        return json_null();
    return fabs(amount) < 0x1p63 ? json_integer(llround(amount)) : json_real(amount);
}

static void add_facts_once(json_t *warnings, const struct profile *profile, const char *key) {
    size_t known = json_array_size(warnings), position = 0;
    for (const char *text; (text = profile_next_fact(profile, key, &position));) {
        json_t *warning = json_text(text);
        size_t at = 0;
        while (at < known && !json_equal(json_array_get(warnings, at), warning))
            at++;
        if (at == known)
            json_array_append(warnings, warning);
        json_decref(warning);
    }
}

void json_add_warnings(json_t *warnings, const struct profile *profile) {
    add_facts_once(warnings, profile, FACT_WARNING);
}

void json_add_warnings_of(json_t *warnings, const struct profile *profile, const char *type) {
    char *key = format_text(FACT_WARNING_OF "%s", type);
    add_facts_once(warnings, profile, key);
    free(key);
}

void json_print_or_die(json_t *document, FILE *out) {
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fprintf(out, "%s\n", text);
    free(text);
    json_decref(document);
}
