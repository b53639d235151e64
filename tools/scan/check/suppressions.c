#include "tools/scan/check/suppressions.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <zlib.h>

#define PREFIX "leak:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { LINE_MAX_BYTES = 4096, MOST_LINES = 100000 };

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static void add_line(suppression_list *list, char *line, const char *path, size_t number) {
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    line = trim(line);
    if (!*line || *line == '#')
        return;
    if (strncasecmp(line, PREFIX, strlen(PREFIX)) != 0 || !*trim(line + strlen(PREFIX)))
        die("%s:%zu: expected leak:PATTERN, as in LeakSanitizer's files, and found '%.80s'", path,
            number, line);
    APPEND(*list)->pattern = strdup(trim(line + strlen(PREFIX)));
}

// gzgets passes plain text through.
void suppressions_read_or_die(suppression_list *list, const char *path) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        die("%s: %s", path, strerror(errno));
    char line[LINE_MAX_BYTES];
    // zlib 1.3.2 calls a whole file cut off if it is read again at its end.
    for (size_t number = 1; !gzeof(file) && gzgets(file, line, sizeof line); number++) {
        if (strlen(line) == sizeof line - 1 || number > MOST_LINES)
            die("%s:%zu: more than %d lines, or %d bytes in a line", path, number, MOST_LINES,
                LINE_MAX_BYTES);
        for (char *rest = line; rest;)
            add_line(list, strsep(&rest, "\r"), path, number);
    }
    int status;
    const char *problem = gzerror(file, &status);
    if (status != Z_OK)
        die("%s", problem); // it starts with the path
    gzclose(file);
}

void suppressions_end(suppression_list *list) {
    ARRAY_EACH (suppression, *list)
        free(suppression->pattern);
    free(list->items);
}

// A pattern matches any part of a name. `*` stands for any text, and `^` and `$` for its ends.
static bool suppression_matches(const char *pattern, const char *name) {
    char glob[2 * LINE_MAX_BYTES + 2], *end = glob;
    if (*pattern == '^')
        pattern++;
    else
        *end++ = '*';
    for (; *pattern && *pattern != '$'; *end++ = *pattern++)
        if (strchr("?[\\", *pattern))
            *end++ = '\\';
    if (!*pattern)
        *end++ = '*';
    *end = '\0';
    return *name && fnmatch(glob, name, 0) == 0;
}

// LeakSanitizer matches C++ names with their parameters, so its patterns may have them.
static bool matches_function(const char *pattern, const struct profile *profile,
                             const struct profile_function *function, const char *signature) {
    return suppression_matches(pattern, profile_string(profile, function->name)) ||
           suppression_matches(pattern, profile_string(profile, function->file)) ||
           suppression_matches(pattern, signature);
}

static struct suppression *match_location(suppression_list *list, const struct profile *profile,
                                          const struct profile_location *location) {
    ARRAY_EACH (suppression, *list)
        if (location->mapping != PROFILE_NONE &&
            suppression_matches(
                suppression->pattern,
                profile_string(profile, profile->mappings.items[location->mapping].file)))
            return suppression;
    struct suppression *found = NULL;
    for (uint32_t i = 0; !found && i < location->lines.count; i++) {
        const struct profile_function *function =
            &profile->functions.items[profile->lines.items[location->lines.first + i].function];
        char *signature = demangle_name(profile_string(profile, function->system_name), true);
        ARRAY_EACH (suppression, *list)
            if (!found && matches_function(suppression->pattern, profile, function, signature))
                found = suppression;
        free(signature);
    }
    return found;
}

struct match {
    struct suppression *suppression;
    bool is_known;
};

// The profile's locations are numbered as the snapshot's frames are.
static struct suppression *match_site(suppression_list *list, const struct snapshot *snapshot,
                                      const struct profile *profile, uint32_t site,
                                      struct match *by_frame) {
    struct profile_span frames = snapshot->sites.items[site].frames;
    for (uint32_t i = 0; i < frames.count; i++) {
        uint32_t frame = snapshot->stack_frames.items[frames.first + i];
        if (!by_frame[frame].is_known)
            by_frame[frame] = (struct match){
                match_location(list, profile, &profile->locations.items[frame]), true};
        if (by_frame[frame].suppression)
            return by_frame[frame].suppression;
    }
    return NULL;
}

void suppressions_apply(suppression_list *list, struct scan *scan, const struct profile *profile) {
    const struct snapshot *snapshot = &scan->snapshot;
    struct match *by_frame = calloc(snapshot->frames.count + 1, sizeof *by_frame);
    ARRAY(uint32_t) excused = {0};
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        struct suppression *suppression =
            scan_fate(scan, i) == FATE_LOST
                ? match_site(list, snapshot, profile, sample->site, by_frame)
                : NULL;
        if (!suppression)
            continue;
        suppression->bytes += sample->weight_bytes;
        suppression->objects += sample->weight_objects;
        *APPEND(excused) = scan->objects[i];
    }
    ARRAY_EACH (id, excused)
        suspects_spare(&scan->suspects, *id, FATE_EXCUSED);
    free(excused.items);
    free(by_frame);
}
