// valgrind's stacks differ from ours in three ways. They begin with the allocator's entry point,
// which ours do not record. They have inlined functions only if valgrind could read those. And of
// a libc function's several names they may have another.
#include "tools/scan/check/valgrind_stacks.h"

#include "tools/base/memory.h"
#include "tools/scan/modules.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#define ANY_FRAMES "..."
enum { KIND_LENGTH = 4 }; // of "fun:"

struct valgrind_frame {
    const char *symbol, *name, *module, *file;
    int64_t line;
    bool is_inlined;
    bool is_optional; // valgrind's stack may lack it
};

typedef ARRAY(struct valgrind_frame) frame_list;

bool is_frame_pattern(const char *line) {
    return strcmp(line, ANY_FRAMES) == 0 || strncmp(line, "fun:", KIND_LENGTH) == 0 ||
           strncmp(line, "obj:", KIND_LENGTH) == 0 || strncmp(line, "src:", KIND_LENGTH) == 0;
}

// The caller frees the items.
static frame_list frames_of(const struct profile *profile, const uint32_t *locations,
                            size_t count) {
    frame_list frames = {0};
    for (size_t i = 0; i < count; i++) {
        const struct profile_location *location = &profile->locations.items[locations[i]];
        struct valgrind_frame frame = {"???", "???", "", .file = ""};
        if (location->mapping != PROFILE_NONE)
            frame.module = profile_string(profile, profile->mappings.items[location->mapping].file);
        bool is_ours = fnmatch("libheaptally*", basename(frame.module), 0) == 0;
        for (uint32_t j = 0; j < location->lines.count && !is_ours; j++) {
            const struct profile_line *line = &profile->lines.items[location->lines.first + j];
            const struct profile_function *function = &profile->functions.items[line->function];
            frame.symbol = profile_string(profile, function->system_name);
            frame.name = profile_string(profile, function->name);
            frame.file = basename(profile_string(profile, function->file));
            frame.line = line->number;
            frame.is_inlined = frame.is_optional = j + 1 < location->lines.count;
            *APPEND(frames) = frame;
        }
        if (!location->lines.count && !is_ours)
            *APPEND(frames) = frame;
    }
    return frames;
}

// Only * and ? are special.
static bool glob_matches(const char *pattern, size_t length, const char *text) {
    char *glob = malloc(2 * length + 1), *end = glob;
    for (size_t i = 0; i < length; *end++ = pattern[i++])
        if (pattern[i] == '[' || pattern[i] == '\\')
            *end++ = '\\';
    *end = '\0';
    bool is_match = fnmatch(glob, text, 0) == 0;
    free(glob);
    return is_match;
}

static const char *without_libc_prefix(const char *name) {
    name += strncmp(name, "__GI_", strlen("__GI_")) == 0 ? strlen("__GI_") : 0;
    return name + strspn(name, "_");
}

// A symbol's version is no part of our names.
static bool name_matches(const char *pattern, const char *name) {
    return glob_matches(pattern, strcspn(pattern, "@"), name);
}

// valgrind names an inlined function with no scope. This gives that name, less template arguments.
static const char *unqualified(const char *name, int *length) {
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && strncmp(start, "operator", strlen("operator")) != 0; at++) {
        depth += (strchr("<{(", *at) != NULL) - (strchr(">})", *at) != NULL);
        if (depth == 0 && (*at == ':' || *at == ' '))
            start = at + 1;
    }
    *length = (int)strcspn(start, "<[");
    return start;
}

static bool inlined_name_matches(const char *pattern, const char *name) {
    int length;
    const char *start = unqualified(name, &length);
    char *bare = strndup(start, length);
    bool is_match = glob_matches(pattern, strcspn(pattern, "<["), bare);
    free(bare);
    return is_match || strcmp(pattern, "UnknownInlinedFun") == 0;
}

static bool function_matches(const char *pattern, const struct valgrind_frame *frame) {
    if (name_matches(pattern, frame->symbol) || name_matches(pattern, frame->name))
        return true;
    if (frame->is_inlined && inlined_name_matches(pattern, frame->name))
        return true;
    if (!is_runtime_file(basename(frame->module)))
        return false;
    // Under valgrind there is no clone3.
    const char *name = without_libc_prefix(frame->symbol);
    return strcmp(pattern, "(below main)") == 0 ||
           name_matches(without_libc_prefix(pattern), strcmp(name, "clone3") == 0 ? "clone" : name);
}

static bool source_matches(const char *pattern, const struct valgrind_frame *frame) {
    const char *colon = strchrnul(pattern, ':');
    return glob_matches(pattern, colon - pattern, frame->file) &&
           (!*colon || strtoll(colon + 1, NULL, 10) == frame->line);
}

// valgrind has the file's own name, where the loader may have had a link's.
static bool module_matches(const char *pattern, const char *module) {
    char file[PATH_MAX];
    return glob_matches(pattern, strlen(pattern), module) ||
           (realpath(module, file) && glob_matches(pattern, strlen(pattern), file));
}

static bool frame_matches(const char *line, const struct valgrind_frame *frame) {
    const char *pattern = line + KIND_LENGTH;
    return *line == 'f'   ? function_matches(pattern, frame)
           : *line == 's' ? source_matches(pattern, frame)
                          : module_matches(pattern, frame->module);
}

static bool allocator_matches(const char *line) {
    // clang-format off
    static const char *const NAMES[] = {
        "malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
        "valloc", "_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t",
        "_ZnwmSt11align_val_t", "_ZnamSt11align_val_t",
    };
    // clang-format on
    const char *pattern = line + KIND_LENGTH;
    for (size_t i = 0; *line == 'f' && i < COUNT_OF(NAMES); i++)
        if (name_matches(pattern, NAMES[i]))
            return true;
    return *line == 'o' && (strstr(pattern, "vgpreload") || strcmp(pattern, "*") == 0);
}

// A place is how many frames the patterns so far have taken: 0, or 1 plus a number of ours. This
// moves from each of those that are possible over one more pattern, and says if any is left.
static bool advance(const char *line, const frame_list *frames, bool *places) {
    size_t last = frames->count + 1;
    bool has_any = false;
    if (strcmp(line, ANY_FRAMES) == 0) {
        for (size_t at = 0; at <= last; at++)
            places[at] = has_any |= places[at];
        return has_any;
    }
    for (size_t at = 1; at < last; at++)
        places[at + 1] |= places[at] && frames->items[at - 1].is_optional;
    // Its realloc and posix_memalign may call another of its own functions.
    bool stays_inside = places[1] && strncmp(line, "fun:", KIND_LENGTH) == 0 &&
                        !strchr(line, '*') && allocator_matches(line);
    for (size_t at = last; at > 1; at--)
        has_any |= places[at] = places[at - 1] && frame_matches(line, &frames->items[at - 2]);
    has_any |= places[1] = stays_inside || (places[0] && allocator_matches(line));
    places[0] = false;
    return has_any;
}

bool valgrind_stack_matches(const frame_patterns *patterns, const struct profile *profile,
                            const uint32_t *locations, size_t count) {
    frame_list frames = frames_of(profile, locations, count);
    bool *places = calloc(frames.count + 2, sizeof *places), is_possible = places[0] = true;
    for (size_t i = 0; is_possible && i < patterns->count; i++)
        is_possible = advance(patterns->items[i], &frames, places);
    free(places);
    free(frames.items);
    return is_possible;
}

// What a terminal must not be shown becomes a wildcard.
static void print_pattern(FILE *out, const char *start, const char *text) {
    fprintf(out, "   %s", start);
    for (; *text; text++)
        fputc(*text >= ' ' && *text <= '~' ? *text : '?', out);
    fputc('\n', out);
}

// The caller frees it.
static char *pattern_for(const struct valgrind_frame *frame, bool is_runtime) {
    const char *file = basename(frame->module), *version = strstr(file, ".so");
    if (is_runtime || strcmp(frame->symbol, "???") == 0)
        return version ? format_text("obj:*/%.*s.so*", (int)(version - file), file)
                       : format_text("obj:*/%s", file);
    int length;
    const char *name = unqualified(frame->name, &length);
    return frame->is_inlined ? format_text("fun:%.*s*", length, name)
                             : format_text("fun:%s", frame->symbol);
}

char *valgrind_suppression(const struct profile *profile, size_t sample, const char *name) {
    enum { MOST_FRAMES = 10 }; // valgrind keeps 12 unless it is told otherwise
    struct profile_span span = profile->samples.items[sample].frames;
    frame_list frames = frames_of(profile, profile->frames.items + span.first, span.count);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("{\n", out);
    print_pattern(out, "lost by ", name ?: "an unknown function");
    fputs("   Memcheck:Leak\n   obj:*\n", out); // the allocator
    bool was_runtime = false;
    for (size_t i = 0; i < frames.count && i < MOST_FRAMES && *frames.items[i].module; i++) {
        const struct valgrind_frame *frame = &frames.items[i];
        // Which of its frames are seen, and by what names, depends on the machine's debug files.
        bool is_runtime = is_runtime_file(basename(frame->module));
        if (is_runtime && was_runtime)
            continue;
        char *line = pattern_for(frame, was_runtime = is_runtime);
        print_pattern(out, "", line);
        free(line);
        if (is_runtime)
            print_pattern(out, "", ANY_FRAMES);
        if (strcmp(frame->symbol, "main") == 0)
            break;
    }
    fputs("}\n", out);
    close_memory_stream(out);
    free(frames.items);
    return text;
}
