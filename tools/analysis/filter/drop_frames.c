// A profile's drop_frames and keep_frames, applied as pprof applies them.
#include "tools/analysis/filter/filter.h"
#include "tools/base/pattern.h"

#include <stdlib.h>
#include <string.h>

// What happens to a stack at a location. All that a dropped function called goes with it.
enum cut {
    CUT_NOTHING,
    CUT_CALLEES, // a function inlined here is dropped, and the location stays for its callers
    CUT_ITSELF,  // the location's own function is dropped
};

// The name up to its argument list, if it has one. The caller frees it.
static char *without_arguments(const char *name) {
    static const char ANONYMOUS[] = "(anonymous namespace)", CALL[] = "operator()";
    name += *name == '.'; // PowerPC's mark of an entry point
    const char *end = name;
    while (*end) {
        if (strncmp(end, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            end += strlen(ANONYMOUS);
        else if (strncmp(end, CALL, strlen(CALL)) == 0)
            end += strlen(CALL);
        else if (*end == '(')
            break;
        else
            end++;
    }
    return strndup(name, end - name);
}

static void find_dropped(struct profile *profile, struct pattern *drop, struct pattern *keep,
                         bool *is_dropped) {
    for (size_t i = 0; i < profile->functions.count; i++) {
        profile_text text = profile->functions.items[i].name;
        char *name = without_arguments(profile_string(profile, text));
        is_dropped[i] = text && pattern_matches(drop, name) && !pattern_matches(keep, name);
        free(name);
    }
}

// Shortens the location's lines to those outside the outermost dropped function.
static enum cut cut_location(const struct profile *profile, const bool *is_dropped,
                             struct profile_span *lines) {
    for (uint32_t count = lines->count; count > 0; count--) {
        if (!is_dropped[profile->lines.items[lines->first + count - 1].function])
            continue;
        if (count == lines->count)
            return CUT_ITSELF;
        *lines = (struct profile_span){lines->first + count, lines->count - count};
        return CUT_CALLEES;
    }
    return CUT_NOTHING;
}

// Frames at the very root are spared, or a program's own entry points could erase its stacks.
static void cut_stack(const struct profile *profile, const uint8_t *cuts,
                      struct profile_span *frames) {
    bool is_past_root = false;
    for (uint32_t count = frames->count; count > 0; count--) {
        enum cut cut = cuts[profile->frames.items[frames->first + count - 1]];
        if (cut != CUT_NOTHING && is_past_root) {
            uint32_t removed = cut == CUT_ITSELF ? count : count - 1;
            *frames = (struct profile_span){frames->first + removed, frames->count - removed};
            return;
        }
        is_past_root |= cut == CUT_NOTHING;
    }
}

static void cut_stacks(struct profile *profile, struct pattern *drop, struct pattern *keep) {
    bool *is_dropped = calloc(profile->functions.count + 1, sizeof *is_dropped);
    uint8_t *cuts = calloc(profile->locations.count + 1, sizeof *cuts);
    find_dropped(profile, drop, keep, is_dropped);
    for (size_t i = 0; i < profile->locations.count; i++)
        cuts[i] = cut_location(profile, is_dropped, &profile->locations.items[i].lines);
    ARRAY_EACH (sample, profile->samples)
        cut_stack(profile, cuts, &sample->frames);
    free(is_dropped);
    free(cuts);
}

static struct pattern *compile(const struct profile *profile, profile_text text) {
    struct failure ignored; // pprof too passes over a pattern that does not compile
    return text ? pattern_new(profile_string(profile, text), MATCH_WHOLE, &ignored) : NULL;
}

bool apply_drop_frames(struct profile *profile, struct failure *failure) {
    struct pattern *drop = compile(profile, profile->drop_frames);
    struct pattern *keep = compile(profile, profile->keep_frames);
    if (drop && (keep || !profile->keep_frames))
        cut_stacks(profile, drop, keep);
    bool gave_up = pattern_gave_up(drop) || pattern_gave_up(keep);
    pattern_free(drop);
    pattern_free(keep);
    return !gave_up || fail(failure, "its drop_frames pattern takes too long to match");
}
