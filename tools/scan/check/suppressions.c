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

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// NULL unless the line is leak:PATTERN.
static char *pattern_in(char *line) {
    char *pattern =
        strncasecmp(line, PREFIX, strlen(PREFIX)) == 0 ? trim(line + strlen(PREFIX)) : "";
    return *pattern ? pattern : NULL;
}

static void suppression_end(struct suppression *suppression) {
    ARRAY_EACH (frame, suppression->frames)
        free(*frame);
    free(suppression->frames.items);
    free(suppression->pattern);
}

struct parser {
    suppression_list *list;
    const char *path;
    size_t number;                                                    // of the line
    enum { OUTSIDE, AT_NAME, AT_KIND, IN_LEAK, IN_OTHER_KIND } place; // in a block of valgrind's
    struct suppression block;
};

__attribute__((noreturn)) static void refuse(const struct parser *parser, const char *expected,
                                             const char *line) {
    die("%s:%zu: expected %s, and found '%.80s'", parser->path, parser->number, expected, line);
}

static void add_to_leak_block(struct parser *parser, const char *line) {
    struct suppression *block = &parser->block;
    if (starts_with(line, "match-leak-kinds:")) {
        block->skips_direct = !strstr(line, "definite") && !strstr(line, "all");
        block->skips_indirect = !strstr(line, "indirect") && !strstr(line, "all");
    } else if (is_frame_pattern(line)) {
        *APPEND(block->frames) = strdup(line);
    } else if (strcmp(line, "}") == 0 && block->frames.count) {
        *APPEND(*parser->list) = *block;
        parser->place = OUTSIDE;
    } else {
        refuse(parser, "fun:, obj:, src: or ...", line);
    }
}

static void add_line(struct parser *parser, char *line) {
    line = trim(line + (starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    if (!*line || *line == '#')
        return;
    switch (parser->place) {
    case OUTSIDE:
        if (strcmp(line, "{") == 0)
            parser->place = AT_NAME;
        else if (pattern_in(line))
            APPEND(*parser->list)->pattern = strdup(pattern_in(line));
        else
            refuse(parser, "leak:PATTERN, as in LeakSanitizer's files, or { as in valgrind's",
                   line);
        break;
    case AT_NAME:
        parser->block = (struct suppression){.pattern = strdup(line)};
        parser->place = AT_KIND;
        break;
    case AT_KIND:
        if (!strchr(line, ':'))
            refuse(parser, "a tool and a kind, such as Memcheck:Leak", line);
        parser->place = fnmatch("*Memcheck*:Leak", line, 0) == 0 ? IN_LEAK : IN_OTHER_KIND;
        break;
    case IN_LEAK:
        add_to_leak_block(parser, line);
        break;
    case IN_OTHER_KIND:
        if (strcmp(line, "}") == 0) {
            suppression_end(&parser->block);
            parser->place = OUTSIDE;
        }
    }
}

// gzgets passes plain text through.
void suppressions_read_or_die(suppression_list *list, const char *path) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        die("%s: %s", path, strerror(errno));
    char line[LINE_MAX_BYTES];
    struct parser parser = {list, .path = path};
    // zlib 1.3.2 calls a whole file cut off if it is read again at its end.
    while (!gzeof(file) && gzgets(file, line, sizeof line)) {
        if (++parser.number > MOST_LINES || strlen(line) == sizeof line - 1)
            die("%s:%zu: more than %d lines, or %d bytes in a line", path, parser.number,
                MOST_LINES, LINE_MAX_BYTES);
        for (char *rest = line; rest;)
            add_line(&parser, strsep(&rest, "\r"));
    }
    int status;
    const char *problem = gzerror(file, &status);
    if (status != Z_OK)
        die("%s", problem); // it starts with the path
    if (parser.place != OUTSIDE)
        die("%s: its last block has no }", path);
    gzclose(file);
}

// Options are parted by any of these, and a value may be in quotes. The last one counts.
void suppressions_read_lsan_options_or_die(suppression_list *list) {
    static const char SEPARATORS[] = " ,:\t\n\r", NAME[] = "suppressions=";
    char *path = NULL;
    for (const char *at = getenv("LSAN_OPTIONS") ?: ""; *(at += strspn(at, SEPARATORS));) {
        bool is_wanted = starts_with(at, NAME);
        at += strcspn(at, "=");
        at += *at != '\0';
        char quote[] = {*at == '"' || *at == '\'' ? *at++ : '\0', '\0'};
        size_t length = strcspn(at, *quote ? quote : SEPARATORS);
        if (is_wanted) {
            free(path);
            path = strndup(at, length);
        }
        at += length + (at[length] != '\0');
    }
    if (path && *path)
        suppressions_read_or_die(list, path);
    free(path);
}

static void add_programs_own(suppression_list *list, const char *pattern) {
    ARRAY_EACH (known, *list) {
        if (!known->frames.count && strcmp(known->pattern, pattern) == 0) {
            known->is_idle = false;
            return;
        }
    }
    *APPEND(*list) = (struct suppression){.pattern = strdup(pattern), .is_programs_own = true};
}

void suppressions_take_programs_own(suppression_list *list, const struct scan *scan) {
    enum { PIECE_BYTES = 256, MOST_BYTES = 1 << 20 }; // an aligned piece lies within one page
    ARRAY_EACH (known, *list)
        known->is_idle = known->is_programs_own;
    uint64_t address = scan->scanned.notes ? scan->scanned.notes->default_suppressions : 0;
    ARRAY(char) text = {0};
    for (size_t size; address && text.count < MOST_BYTES; address += size) {
        size = PIECE_BYTES - address % PIECE_BYTES;
        char *piece = ARRAY_EXTEND(text, size);
        if (!memory_read(&scan->scanned.target->memory, address, piece, size) ||
            memchr(piece, '\0', size))
            break;
    }
    APPEND(text);
    for (char *rest = text.items; rest;) {
        const char *pattern = pattern_in(trim(strsep(&rest, "\n")));
        if (pattern && strlen(pattern) < LINE_MAX_BYTES)
            add_programs_own(list, pattern);
    }
    free(text.items);
}

void suppressions_end(suppression_list *list) {
    ARRAY_EACH (suppression, *list)
        suppression_end(suppression);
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

static bool is_line_in_force(const struct suppression *suppression) {
    return !suppression->frames.count && !suppression->is_idle;
}

static struct suppression *match_location(suppression_list *list, const struct profile *profile,
                                          const struct profile_location *location) {
    ARRAY_EACH (suppression, *list)
        if (is_line_in_force(suppression) && location->mapping != PROFILE_NONE &&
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
            if (!found && is_line_in_force(suppression) &&
                matches_function(suppression->pattern, profile, function, signature))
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
                                      const struct profile *profile, uint32_t site, bool is_direct,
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
    ARRAY_EACH (block, *list)
        if (block->frames.count && !(is_direct ? block->skips_direct : block->skips_indirect) &&
            valgrind_stack_matches(&block->frames, profile,
                                   snapshot->stack_frames.items + frames.first, frames.count))
            return block;
    return NULL;
}

void suppressions_apply(suppression_list *list, struct scan *scan, const struct profile *profile) {
    const struct snapshot *snapshot = &scan->snapshot;
    struct match *by_frame = calloc(snapshot->frames.count + 1, sizeof *by_frame);
    struct match(*by_site)[2] = calloc(snapshot->sites.count + 1, sizeof *by_site);
    uint8_t *losses = scan_losses(scan);
    ARRAY(uint32_t) excused = {0};
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        if (scan_fate(scan, i) != FATE_LOST)
            continue;
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        bool is_direct = losses[scan->objects[i]] & LOSS_DIRECT;
        struct match *match = &by_site[sample->site][is_direct];
        if (!match->is_known)
            *match = (struct match){
                match_site(list, snapshot, profile, sample->site, is_direct, by_frame), true};
        struct suppression *suppression = match->suppression;
        if (!suppression)
            continue;
        suppression->bytes += sample->weight_bytes;
        suppression->objects += sample->weight_objects;
        *APPEND(excused) = scan->objects[i];
    }
    ARRAY_EACH (id, excused)
        suspects_spare(&scan->suspects, *id, FATE_EXCUSED);
    free(excused.items);
    free(losses);
    free(by_site);
    free(by_frame);
}
