#include "tools/analysis/names/names.h"

#include "dump/profile/address_name.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/kinds.h"
#include "tools/analysis/names/cython_names.h"
#include "tools/analysis/names/name_pattern.h"
#include "tools/analysis/names/python_frames.h"
#include "tools/analysis/names/runtime_frames.h"
#include "tools/analysis/names/skipped_frames.h"
#include "tools/base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Up to this many unnamed frames that a wrapper calls in its own module are taken for its static
// helpers, which a stripped file has no symbols for. A longer run is more likely a callback.
enum { MAX_HELPER_FRAMES = 3 };

enum role {
    ROLE_OWN,     // the user's own code, which may name a row
    ROLE_UNNAMED, // the user's own, unless a wrapper in the same module called it
    ROLE_WRAPPER, // it only allocates for its caller, and is passed over
    ROLE_LIBRARY, // passed over too, but it may call the user's code
    ROLE_CUT,     // no code: it marks a stack that is not whole
};

// A script is code in Python, Cython, JavaScript or Java, and an interpreter is what runs that.
enum language { NATIVE, SCRIPT, INTERPRETER };

struct frame {
    uint32_t name;
    uint32_t bare_name; // the same without a source line
    enum role role;
    enum language language;
    uint32_t mapping;
    bool is_in_program; // in the program's own executable or script, and not in a library
    bool is_users;      // named, and neither installed nor built from installed source
    bool is_pool;       // it refills a pool, so its callers are not whom the memory is for
    const struct profile_line *line; // or NULL
};

struct namer {
    const struct profile *profile;
    struct string_table pool;       // the names
    struct frame *functions;        // by function
    struct profile_span *locations; // by location: its run in `frames`
    ARRAY(struct frame) frames;
    uint32_t *groups; // by sample, or NULL
    uint32_t *traces; // the same
    bool prefers_own; // the naming's `own`
    bool passes_installed;
    bool keeps_extensions;
    bool is_time;             // so what allocates is code like any other, with a cost of its own
    bool shows_library_calls; // see prefer_library_call
    // Room for the deepest stack.
    struct frame *stack;
    enum frame_use *uses;
    uint32_t *names;
};

__attribute__((format(printf, 2, 3))) static uint32_t add_name(struct namer *namer,
                                                               const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);
    uint32_t name = string_table_add(&namer->pool, text);
    free(text);
    return name;
}

static enum role role_of(const struct namer *namer, const char *name) {
    if (strcmp(name, FRAME_CUT) == 0)
        return ROLE_CUT;
    if (!namer->is_time && is_allocation_wrapper(name))
        return ROLE_WRAPPER;
    return is_standard_library_function(name) ? ROLE_LIBRARY : ROLE_OWN;
}

static void name_functions(struct namer *namer, bool is_raw) {
    const struct profile *profile = namer->profile;
    for (size_t i = 0; i < profile->functions.count; i++) {
        char *name = strdup(profile_string(profile, profile->functions.items[i].name));
        if (!is_raw)
            strip_build_suffixes(name);
        uint32_t number = string_table_add(&namer->pool, name);
        namer->functions[i] = (struct frame){
            .name = number, .bare_name = number, .role = is_raw ? ROLE_OWN : role_of(namer, name)};
        free(name);
    }
}

// Marks the frames whose name matches, with or without its source line.
static void mark_wrapper(struct namer *namer, struct fold *fold) {
    struct failure failure;
    struct name_pattern *pattern = name_pattern_new(fold->pattern, MATCH_WHOLE, &failure);
    bool *matches = calloc(namer_count(namer) + 1, sizeof *matches); // by name
    if (pattern) {                                                   // the flag has checked it
        for (uint32_t name = 0; name < namer_count(namer); name++)
            name_pattern_consider(pattern, namer_text(namer, name));
        for (uint32_t name = 1; name < namer_count(namer); name++)
            matches[name] = name_pattern_matches(pattern, namer_text(namer, name));
        ARRAY_EACH (frame, namer->frames)
            if (matches[frame->name] || matches[frame->bare_name])
                frame->role = ROLE_WRAPPER;
        fold->was_tried = true;
        fold->has_matched |= name_pattern_has_matched(pattern);
    }
    name_pattern_free(pattern);
    free(matches);
}

static const char *path_of(const struct profile *profile, const struct profile_location *location) {
    if (location->mapping == PROFILE_NONE)
        return "";
    return profile_string(profile, profile->mappings.items[location->mapping].file);
}

static const char *module_of(const struct profile *profile,
                             const struct profile_location *location) {
    return basename(path_of(profile, location));
}

static uint32_t name_address(struct namer *namer, const struct profile_location *location,
                             bool is_raw) {
    char name[ADDRESS_NAME_BYTES];
    if (!is_raw && location->address)
        return string_table_add(&namer->pool, address_name(namer->profile, location, name));
    const char *module = module_of(namer->profile, location);
    return *module ? add_name(namer, "[%s]", module) : add_name(namer, "<unknown>");
}

// A Python function is always shown with its line: a script's <module> says nothing without one.
static struct frame name_python_frame(struct namer *namer, const struct naming *naming,
                                      uint32_t mapping, const struct profile_line *line) {
    const struct profile *profile = namer->profile;
    const struct profile_function *function = &profile->functions.items[line->function];
    const char *path = profile_string(profile, function->file);
    const char *name = profile_string(profile, function->name);
    enum python_origin origin = python_origin_of(path);
    return (struct frame){
        .name = add_name(namer, "%s %s:%" PRId64, name,
                         naming->lines ? path : python_short_path(path), line->number),
        .bare_name = string_table_add(&namer->pool, name),
        .role = origin == PYTHON_FOUNDATION ? ROLE_LIBRARY : ROLE_OWN,
        .language = SCRIPT,
        .mapping = mapping,
        .is_in_program = origin == PYTHON_OWN,
        .is_users = origin == PYTHON_OWN && *path != '<', // which is code that was generated
        .line = line,
    };
}

// Native code that stands for a function of a script, or that runs those.
static void tell_language(struct namer *namer, const struct profile_location *location,
                          const char *path, struct frame *frame) {
    const char *name = namer_text(namer, frame->bare_name), *module = basename(path);
    enum generated_origin generated = location->mapping == PROFILE_NONE && location->address
                                          ? generated_origin_of(name)
                                          : GENERATED_UNKNOWN;
    char *cython_name = cython_function_name(name, module);
    if (cython_name) {
        enum python_origin origin = python_origin_of(path);
        frame->name = add_name(namer, "%s%s", cython_name,
                               namer_text(namer, frame->name) + strlen(name)); // with its line
        frame->bare_name = string_table_add(&namer->pool, cython_name);
        frame->language = SCRIPT;
        frame->role = origin == PYTHON_FOUNDATION ? ROLE_LIBRARY : ROLE_OWN;
        frame->is_in_program = frame->is_users = origin == PYTHON_OWN;
        free(cython_name);
    } else if (generated > GENERATED_RUNTIME) {
        frame->language = SCRIPT;
        frame->role = generated == GENERATED_STANDARD ? ROLE_LIBRARY : ROLE_OWN;
        frame->is_in_program = frame->is_users = generated == GENERATED_OWN;
    } else if (generated == GENERATED_RUNTIME || is_generating_runtime(module) ||
               is_python_interpreter(module, name) || is_cython_helper(name)) {
        frame->language = INTERPRETER;
        frame->is_users = false;
    }
}

// `line` is NULL for a location that has none.
static struct frame name_frame(struct namer *namer, const struct naming *naming,
                               const struct profile_location *location,
                               const struct profile_line *line) {
    const struct profile *profile = namer->profile;
    const char *module = module_of(profile, location);
    if (line && !naming->raw && strcmp(module, MAPPING_PYTHON) == 0)
        return name_python_frame(namer, naming, location->mapping, line);
    struct frame frame = line ? namer->functions[line->function] : (struct frame){0};
    profile_text file = line ? profile->functions.items[line->function].file : 0;
    if (!frame.name)
        frame = (struct frame){.name = name_address(namer, location, naming->raw),
                               .role = ROLE_UNNAMED};
    else if (naming->lines && file && line->number)
        frame.name = add_name(namer, "%s %s:%" PRId64, namer_text(namer, frame.name),
                              profile_string(profile, file), line->number);
    if (!frame.bare_name)
        frame.bare_name = frame.name;
    if (!naming->raw && frame.role != ROLE_WRAPPER && is_runtime_module(module))
        frame.role = ROLE_LIBRARY;
    frame.mapping = location->mapping;
    frame.is_in_program = *module && !is_shared_library(module);
    const char *path = path_of(profile, location);
    frame.line = line;
    frame.is_users = frame.role == ROLE_OWN &&
                     !is_named_like_malloc(namer_text(namer, frame.bare_name)) && *path &&
                     !is_installed(path) && !is_installed_source(profile_string(profile, file));
    if (!naming->raw)
        tell_language(namer, location, path, &frame);
    return frame;
}

static bool is_main(const char *name) {
    const char *colon = strrchr(name, ':');
    return strcmp(colon ? colon + 1 : name, "main") == 0;
}

static void name_locations(struct namer *namer, const struct naming *naming) {
    const struct profile *profile = namer->profile;
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        struct profile_span lines = location->lines;
        for (; naming->skips_found_inlines && lines.count > 1 &&
               profile->lines.items[lines.first].is_found_inline;
             lines.count--)
            lines.first++;
        namer->locations[i] =
            (struct profile_span){namer->frames.count, lines.count + !lines.count};
        struct frame *frames = ARRAY_EXTEND(namer->frames, namer->locations[i].count);
        for (uint32_t j = 0; j < namer->locations[i].count; j++)
            frames[j] = name_frame(namer, naming, location,
                                   lines.count ? &profile->lines.items[lines.first + j] : NULL);
        // Without debug information, which is how `top` sees it, only the outer function shows.
        // But a row for all that was inlined into main would say nothing.
        for (uint32_t j = namer->locations[i].count, has_outer = false; j-- > 0;) {
            frames[j].is_users &= !has_outer;
            has_outer |= frames[j].is_users && !is_main(namer_text(namer, frames[j].bare_name));
        }
    }
}

// With its pools on, g_slice_alloc takes whole pages less 16 bytes, and not through g_malloc.
static bool refills_glib_pool(const struct namer *namer, size_t sample, profile_text size_key) {
    enum { PAGE_SPARE_BYTES = 16, DEEPEST = 4 };
    const struct profile *profile = namer->profile;
    const struct profile_label *size = profile_find_label(profile, sample, size_key);
    struct profile_span frames = profile->samples.items[sample].frames;
    if (!size || __builtin_popcountll((uint64_t)size->number + PAGE_SPARE_BYTES) != 1)
        return false;
    for (uint32_t i = 0; i < frames.count && i < DEEPEST; i++) {
        struct profile_span run = namer->locations[profile->frames.items[frames.first + i]];
        for (uint32_t j = 0; j < run.count; j++) {
            const char *name = namer_text(namer, namer->frames.items[run.first + j].bare_name);
            if (strncmp(name, "g_malloc", strlen("g_malloc")) == 0)
                return false;
            if (strcmp(name, "g_slice_alloc") == 0)
                return size->number > 4 * PAGE_SPARE_BYTES;
        }
    }
    return false;
}

static void name_pools(struct namer *namer) {
    const struct profile *profile = namer->profile;
    profile_text size_key = profile_find_string(profile, LABEL_BYTES);
    if (!namer->frames.items || profile_find_string(profile, "g_slice_alloc") == PROFILE_NONE)
        return;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        if (!refills_glib_pool(namer, sample, size_key))
            continue;
        uint32_t leaf = profile->frames.items[profile->samples.items[sample].frames.first];
        struct frame *frame = &namer->frames.items[namer->locations[leaf].first];
        frame->name = string_table_add(&namer->pool, NAME_GLIB_POOLS);
        frame->role = ROLE_OWN;
        frame->is_pool = true;
        frame->line = NULL;
    }
}

static void name_groups(struct namer *namer, const char *key_text) {
    const struct profile *profile = namer->profile;
    profile_text key = profile_find_string(profile, key_text);
    namer->groups = calloc(profile->samples.count + 1, sizeof *namer->groups);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        const struct profile_label *label = profile_find_label(profile, sample, key);
        if (label && !label->text)
            namer->groups[sample] = add_name(namer, "%" PRId64, label->number);
        else
            namer->groups[sample] = string_table_add(
                &namer->pool, label ? profile_string(profile, label->text) : NAME_NO_LABEL);
    }
}

static void make_room_for_stacks(struct namer *namer) {
    size_t deepest = 0;
    ARRAY_EACH (sample, namer->profile->samples) {
        size_t depth = 0;
        for (uint32_t i = 0; i < sample->frames.count; i++)
            depth += namer->locations[namer->profile->frames.items[sample->frames.first + i]].count;
        deepest = depth > deepest ? depth : deepest;
    }
    namer->stack = calloc(deepest + 1, sizeof *namer->stack);
    namer->names = calloc(deepest + 2, // and for a trace and a group
                          sizeof *namer->names);
    namer->uses = calloc(deepest + 1, sizeof *namer->uses);
}

// A trace's key is a hash of the text of its names, so it is the same in every profile.
static void name_traces(struct namer *namer) {
    const uint64_t multiplier = 0x100000001b3; // that of the 64-bit FNV hash
    size_t sample_count = namer->profile->samples.count, name_count = namer_count(namer);
    uint64_t *hashes = calloc(name_count + 1, sizeof *hashes);
    uint32_t *traces = calloc(sample_count + 1, sizeof *traces);
    for (size_t name = 0; name < name_count; name++)
        for (const char *at = namer_text(namer, name); *at; at++)
            hashes[name] = (hashes[name] ^ (unsigned char)*at) * multiplier;
    for (size_t sample = 0; sample < sample_count; sample++) {
        struct named_stack stack = namer_stack(namer, sample);
        uint64_t hash = stack.count;
        for (size_t i = 0; i < stack.count; i++)
            hash = (hash ^ hash >> 32 ^ hashes[stack.names[i]]) * multiplier;
        traces[sample] = add_name(namer, "%016" PRIx64, hash);
    }
    free(hashes);
    namer->traces = traces;
}

struct namer *namer_new(const struct profile *profile, const struct naming *naming) {
    struct namer *namer = calloc(1, sizeof *namer);
    namer->profile = profile;
    namer->prefers_own = naming->own;
    namer->passes_installed = naming->passes_installed;
    if (profile->types.count) {
        struct kind kind = kind_of(profile, profile->types.count - 1);
        namer->is_time = kind_is_time(&kind);
        namer->shows_library_calls =
            kind.family == FAMILY_CPU || (namer->is_time && kind.sampling == SAMPLING_NONE);
    }
    namer->keeps_extensions = naming->extensions;
    namer->functions = calloc(profile->functions.count + 1, sizeof *namer->functions);
    namer->locations = calloc(profile->locations.count + 1, sizeof *namer->locations);
    name_functions(namer, naming->raw);
    name_locations(namer, naming);
    if (!naming->raw)
        name_pools(namer);
    ARRAY_EACH (fold, naming->folds)
        mark_wrapper(namer, fold);
    if (naming->group_label)
        name_groups(namer, naming->group_label);
    make_room_for_stacks(namer);
    if (naming->traces)
        name_traces(namer);
    return namer;
}

void namer_free(struct namer *namer) {
    if (!namer)
        return;
    string_table_end(&namer->pool);
    free(namer->functions);
    free(namer->locations);
    free(namer->frames.items);
    free(namer->groups);
    free(namer->traces);
    free(namer->stack);
    free(namer->uses);
    free(namer->names);
    free(namer);
}

static bool is_helper_of_wrapper(const struct frame *frames, size_t count) {
    for (size_t i = 1; i < count && i <= MAX_HELPER_FRAMES; i++)
        if (frames[i].mapping != frames[0].mapping || frames[i].role != ROLE_UNNAMED)
            return frames[i].mapping == frames[0].mapping && frames[i].role == ROLE_WRAPPER;
    return false;
}

// The one rule for folding. `frames` begins with the frame in question, and its callers follow.
static enum frame_use use_of(const struct frame *frames, size_t count) {
    bool is_own = frames->role == ROLE_OWN ||
                  (frames->role == ROLE_UNNAMED && !is_helper_of_wrapper(frames, count));
    return is_own ? FRAME_NAMES_ROW : FRAME_CALLER_ONLY;
}

// In a stack with a script's frames, the interpreter's own are left out, and so is the C runtime
// that started it. A script's function names the row: the innermost that may, or else the innermost
// of all.
static void prefer_script(struct namer *namer, size_t depth) {
    size_t row = depth;
    for (size_t i = depth; i-- > 0;)
        if (namer->stack[i].language == SCRIPT && namer->stack[i].role != ROLE_WRAPPER &&
            (row == depth || namer->stack[i].role == ROLE_OWN ||
             namer->stack[row].role != ROLE_OWN))
            row = i;
    if (row == depth)
        return;
    size_t outermost = depth - 1;
    while (namer->stack[outermost].language != SCRIPT)
        outermost--;
    for (size_t i = 0; i < depth; i++) {
        if (namer->stack[i].language == INTERPRETER ||
            (i > outermost && namer->stack[i].role == ROLE_LIBRARY))
            namer->uses[i] = FRAME_FOLDED;
        else if (i < row && !namer->keeps_extensions)
            namer->uses[i] = FRAME_CALLER_ONLY;
    }
    namer->uses[row] = FRAME_NAMES_ROW;
}

static bool is_preferred(const struct namer *namer, const struct frame *frame) {
    return namer->prefers_own ? frame->is_in_program : frame->is_users;
}

// With --own, libraries' frames cannot name the row, unless the stack has nothing else that can.
// The same goes for installed code, where that is passed over.
static void prefer_program(struct namer *namer, size_t depth) {
    bool has_program = false;
    for (size_t i = 0; i < depth; i++)
        has_program |= namer->uses[i] == FRAME_NAMES_ROW && is_preferred(namer, &namer->stack[i]);
    for (size_t i = 0; has_program && i < depth; i++)
        if (namer->uses[i] == FRAME_NAMES_ROW && !is_preferred(namer, &namer->stack[i]))
            namer->uses[i] = FRAME_CALLER_ONLY;
}

// In a profile of CPU time or of threads, the library function that the program called names the
// row, as malloc or pthread_mutex_lock: that is the cost, or the wait, that a reader looks for.
static void prefer_library_call(struct namer *namer, size_t depth) {
    size_t own = 0;
    while (own < depth && namer->uses[own] != FRAME_NAMES_ROW)
        own++;
    if (own > 0 && own < depth && namer->stack[own - 1].role == ROLE_LIBRARY)
        namer->uses[own - 1] = FRAME_NAMES_ROW;
}

struct frame_uses namer_uses(struct namer *namer, size_t sample) {
    struct profile_span frames = namer->profile->samples.items[sample].frames;
    size_t depth = 0;
    for (uint32_t i = 0; i < frames.count; i++) {
        struct profile_span run = namer->locations[namer->profile->frames.items[frames.first + i]];
        for (uint32_t j = 0; j < run.count; j++)
            namer->stack[depth++] = namer->frames.items[run.first + j];
    }
    for (size_t i = 0; i < depth; i++)
        namer->uses[i] = use_of(namer->stack + i, depth - i);
    if (depth && namer->stack[0].is_pool)
        return (struct frame_uses){namer->uses, depth};
    if (namer->shows_library_calls)
        prefer_library_call(namer, depth);
    prefer_script(namer, depth);
    if (namer->prefers_own || namer->passes_installed)
        prefer_program(namer, depth);
    return (struct frame_uses){namer->uses, depth};
}

// The page does the same with the uses, in tools/render/web/stacks.js. So a new rule belongs in
// use_of.
struct named_stack namer_stack(struct namer *namer, size_t sample) {
    struct frame_uses uses = namer_uses(namer, sample);
    size_t row = 0, count = 0;
    while (row < uses.count && uses.items[row] != FRAME_NAMES_ROW)
        row++;
    bool keeps_all = row == uses.count;
    if (namer->traces)
        namer->names[count++] = namer->traces[sample];
    if (namer->groups)
        namer->names[count++] = namer->groups[sample];
    for (size_t i = keeps_all ? 0 : row; i < uses.count; i++)
        if (keeps_all || uses.items[i] != FRAME_FOLDED)
            namer->names[count++] = namer->stack[i].name;
    return (struct named_stack){namer->names, count};
}

const char *namer_row(struct namer *namer, size_t sample) {
    struct named_stack stack = namer_stack(namer, sample);
    return stack.count ? namer_text(namer, stack.names[0]) : NULL;
}

struct row_origin namer_origin(struct namer *namer, size_t sample) {
    const struct profile *profile = namer->profile;
    struct frame_uses uses = namer_uses(namer, sample);
    struct row_origin origin = {0};
    for (size_t i = 0; i < uses.count; i++) {
        const struct frame *frame = &namer->stack[i];
        if (uses.items[i] != FRAME_NAMES_ROW) {
            if (frame->role == ROLE_OWN && frame->language != INTERPRETER)
                origin.library_call = namer_text(namer, frame->name);
            continue;
        }
        profile_text file = frame->line ? profile->functions.items[frame->line->function].file : 0;
        origin.file = file ? profile_string(profile, file) : NULL;
        origin.line = file ? frame->line->number : 0;
        origin.is_in_name = frame->name != frame->bare_name;
        return origin;
    }
    return (struct row_origin){0};
}

uint32_t namer_frame(const struct namer *namer, uint32_t location, uint32_t inlined) {
    return namer->frames.items[namer->locations[location].first + inlined].name;
}

bool namer_groups_by_label(const struct namer *namer) {
    return namer->groups != NULL;
}

size_t namer_count(const struct namer *namer) {
    return string_table_count(&namer->pool);
}

const char *namer_text(const struct namer *namer, uint32_t name) {
    return string_table_get(&namer->pool, name);
}

const struct string_table *namer_pool(const struct namer *namer) {
    return &namer->pool;
}
