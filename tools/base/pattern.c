#include "tools/base/pattern.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tools/base/memory.h"

// A file brings its own drop_frames, so a pattern may be hostile.
enum { MAX_STEPS = 1000000, MAX_HEAP_KIB = 16384 };

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    bool gave_up;
};

struct pattern *pattern_new(const char *text, enum match_extent extent, struct failure *failure) {
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY |
                       (extent == MATCH_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    int error;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(error, cause, sizeof cause);
        fail(failure, "not a regular expression: %s", (const char *)cause);
        return NULL;
    }
    struct pattern *pattern = malloc(sizeof *pattern);
    *pattern = (struct pattern){.code = code,
                                .match = allocated(pcre2_match_data_create(1, NULL)),
                                .limits = allocated(pcre2_match_context_create(NULL))};
    pcre2_set_match_limit(pattern->limits, MAX_STEPS);
    pcre2_set_heap_limit(pattern->limits, MAX_HEAP_KIB);
    return pattern;
}

void pattern_free(struct pattern *pattern) {
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool pattern_matches(struct pattern *pattern, const char *subject) {
    if (!pattern || pattern->gave_up)
        return false;
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0,
                             pattern->match, pattern->limits);
    pattern->gave_up = result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool pattern_gave_up(const struct pattern *pattern) {
    return pattern && pattern->gave_up;
}
