#include "tools/cli/shared_flags.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/name_pattern.h"
#include "tools/base/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

const char *const HEAP_TYPE_NAMES[] = {"inuse_space",
                                       "inuse_objects",
                                       "alloc_space",
                                       "alloc_objects",
                                       TYPE_MAPPED_SPACE,
                                       TYPE_MAPPED_RESIDENT,
                                       TYPE_FREED_OBJECTS,
                                       TYPE_TEMPORARY_OBJECTS,
                                       TYPE_PINNED_SPACE,
                                       TYPE_PEAK_SPACE,
                                       NULL};

static const char *set_pattern(const struct flag *flag, const char *text) {
    const char **pattern = flag->value;
    if (*pattern)
        return "given twice; join the patterns into one";
    *pattern = text;
    return NULL;
}

static const char *add_fold(const struct flag *flag, const char *text) {
    static struct failure failure;
    struct name_pattern *pattern = name_pattern_new(text, MATCH_WHOLE, &failure);
    if (!pattern)
        return failure.text;
    name_pattern_free(pattern);
    APPEND(*(fold_list *)flag->value)->pattern = text;
    return *text ? NULL : "expected a value";
}

static const char *add_search_path(const struct flag *flag, const char *text) {
    return access(text, R_OK) == 0 ? FLAG_TEXTS.parse(flag, text) : strerror(errno);
}

const struct flag_kind FLAG_SEARCH_PATHS = {add_search_path, COMPLETE_DIRECTORY};
const struct flag_kind FLAG_PATTERN = {set_pattern, COMPLETE_NOTHING};
const struct flag_kind FLAG_FOLDS = {add_fold, COMPLETE_NOTHING};

size_t rows_to_show(struct row_limit limit, bool is_json, size_t count) {
    uint64_t rows = limit.is_given ? limit.rows : is_json ? 0 : DEFAULT_ROWS;
    return rows && rows < count ? rows : count;
}
