// The verdict and the sentence that each pattern earns.
#include "tools/analysis/leaks/leak_evidence.h"
#include "tools/base/human.h"

#include <stdio.h>

static const struct {
    enum leak_verdict verdict;
    bool is_suspicious;
    const char *sentence; // a %s stands for the finding's span of time, which rows mostly share
} PATTERNS[] = {
    [PATTERN_LIFELONG] = {VERDICT_LEAK, true,
                          "It holds objects from all through %s of running, as a leak does (or a "
                          "cache that is still filling, or whose entries live that long)"},
    [PATTERN_LATE] = {VERDICT_LEAK, true,
                      "It began after start-up and has kept allocating and freed next to "
                      "nothing, as a leak does (or a cache that is still filling)"},
    [PATTERN_GROWING] = {VERDICT_LEAK, true,
                         "It grew all through the last %s of dumps, as a leak does (or a cache "
                         "that is still filling)"},
    [PATTERN_GROWING_BUFFER] =
        {VERDICT_LEAK, true,
         "Its largest object kept being reallocated larger, and never shrank, through "
         "%s of dumps"},
    [PATTERN_GROWING_SIZES] = {VERDICT_LEAK, true,
                               "Its objects kept being replaced by larger ones through %s of "
                               "dumps, as buffers that only grow are"},
    [PATTERN_SOME_OLD] = {VERDICT_UNCLEAR, true,
                          "It holds objects from the middle of %s of running, but too few or too "
                          "unevenly to be sure; later dumps would tell"},
    [PATTERN_RECENT] = {VERDICT_UNCLEAR, true,
                        "It began lately and has freed next to nothing; later "
                        "dumps would tell"},
    [PATTERN_THEN_IDLE] = {VERDICT_UNCLEAR, true,
                           "It grew until the process fell idle, %s before the dump, as a leak or "
                           "a long start-up would; dump it under load"},
    [PATTERN_MAYBE_BUFFER] = {VERDICT_UNCLEAR, true,
                              "Its objects are larger than those that it has freed, as growing "
                              "buffers are; a longer series of dumps would tell"},
    [PATTERN_GREW] = {VERDICT_UNCLEAR, true,
                      "It grew in the last %s of dumps, but not steadily or for long enough to be "
                      "sure; later dumps would tell"},
    [PATTERN_MAYBE_TOOTH] = {VERDICT_UNCLEAR, true,
                             "It grew through the last %s of dumps, but may have given back as "
                             "much before, as a slow cycle does; a longer series would tell"},
    [PATTERN_MAYBE_REPLACING] =
        {VERDICT_UNCLEAR, true,
         "It rose for %s, but may only be replacing what it held before the "
         "attach, as a full cache does; dumps over a longer time would tell"},
    [PATTERN_SLOW_TURNOVER] = {VERDICT_UNCLEAR, false,
                               "It holds objects from late in %s of running, which may be a slow "
                               "cache or a leak that began late; later dumps would tell"},
    [PATTERN_NONE_SAMPLED] =
        {VERDICT_UNCLEAR, false,
         "No sample of it is live, so any leak is too small to show at this rate"},
    [PATTERN_FREED_AT_EXIT] = {VERDICT_UNCLEAR, false,
                               "It holds nothing at exit, but may have been freed only then; a "
                               "dump from before the end would tell"},
    [PATTERN_FEW_SAMPLES] = {VERDICT_UNCLEAR, false,
                             "It has too few samples; a longer run or a finer rate would tell"},
    [PATTERN_TOO_YOUNG] = {VERDICT_UNCLEAR, false, "The process had run for only %s"},
    [PATTERN_UNSAMPLED] =
        {VERDICT_UNCLEAR, false,
         "No leak shows, but sampling was off for part of the time, or samples were dropped"},
    [PATTERN_NO_BIRTHS] = {VERDICT_UNCLEAR, false,
                           "The profile has no birth times; a series of dumps would tell"},
    [PATTERN_MAY_BE_FILLING] = {VERDICT_UNCLEAR, false,
                                "Its mappings do not pile up, but may still be filling; a series "
                                "of dumps would tell"},
    [PATTERN_NO_TREND] = {VERDICT_UNCLEAR, false,
                          "Growth cannot be told from noise in %s of dumps; a longer series would "
                          "tell"},
    [PATTERN_POOL] = {VERDICT_UNCLEAR, false,
                      "GLib hands this out again, to callers that are not seen; start the program "
                      "with G_SLICE=always-malloc, as `heaptally run` does"},
    [PATTERN_STOPPED] = {VERDICT_STEADY, false,
                         "It was mostly allocated early in %s of running and then stopped "
                         "growing, like a table or a pool"},
    [PATTERN_INHERITED] = {VERDICT_STEADY, false,
                           "It was mostly inherited at the fork, %s before the dump"},
    [PATTERN_TURNOVER] = {VERDICT_STEADY, false,
                          "Its objects are young compared with %s of running, like those of a full "
                          "cache or of work in progress"},
    [PATTERN_LEVEL] = {VERDICT_STEADY, false, "It held level through the last %s of dumps"},
    [PATTERN_NOTHING_LIVE] = {VERDICT_STEADY, false,
                              "It frees all, or all but a trace, of what it allocates"},
};

const char *leak_verdict_name(enum leak_verdict verdict) {
    static const char *const NAMES[] = {
        [VERDICT_LEAK] = "leak", [VERDICT_UNCLEAR] = "unclear", [VERDICT_STEADY] = "steady"};
    return NAMES[verdict];
}

enum leak_verdict finding_verdict(struct finding finding) {
    return PATTERNS[finding.pattern].verdict;
}

bool finding_is_suspicious(struct finding finding) {
    return PATTERNS[finding.pattern].is_suspicious;
}

void finding_reason(struct finding finding, char *text, size_t size) {
    snprintf(text, size, PATTERNS[finding.pattern].sentence, human_duration(finding.span_ns).text);
}
