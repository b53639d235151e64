#include "tools/render/json.h"

#include "tools/base/memory.h"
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

void json_print(json_t *document, FILE *out) {
    char *text = allocated(json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(15)));
    fprintf(out, "%s\n", text);
    free(text);
    json_decref(document);
}
