// Units are found by their own address ranges, since clang writes no .debug_aranges.
#include "dump/profile/profile.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/proc/symbols/lookup.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LONGEST_NAME = 4096, MOST_LINKS = 16 };

static const char *text_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

// The entry that stands inside the function's namespace or class.
static Dwarf_Die declaration_of(Dwarf_Die function) {
    Dwarf_Attribute link;
    for (int i = 0; i < MOST_LINKS; i++) {
        Dwarf_Die target;
        if (!(dwarf_attr(&function, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&function, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &target))
            break;
        function = target;
    }
    return function;
}

// Entries lie in the file in tree order, so this is the last child that starts by `offset`.
static bool step_towards(Dwarf_Die *entry, Dwarf_Off offset) {
    Dwarf_Die next;
    if (dwarf_child(entry, &next) != 0)
        return false;
    do
        *entry = next;
    while (dwarf_siblingof(entry, &next) == 0 && dwarf_dieoffset(&next) <= offset);
    return dwarf_dieoffset(entry) < offset;
}

// What an enclosing entry adds to a name, or NULL.
static const char *qualifier_of(Dwarf_Die *entry) {
    const char *name = dwarf_diename(entry);
    switch (dwarf_tag(entry)) {
    case DW_TAG_namespace:
        return name ? name : "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return name ? name : "{unnamed type}";
    case DW_TAG_subprogram:
        return name;
    default:
        return NULL;
    }
}

static bool is_written_in_c(Dwarf_Die *function) {
    Dwarf_Die unit;
    int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

// The linker's name if there is one, or else the source's, with its namespaces and classes.
// g++ records no linker name for what cannot be seen from another file, and that includes all of
// std::vector<T> for a local T. Without its "std::", such a frame would pass for the user's own.
static profile_text dwarf_function_name(struct profile *profile, Dwarf_Die *function) {
    const char *name = text_attribute(function, DW_AT_linkage_name);
    if (name || (name = text_attribute(function, DW_AT_MIPS_linkage_name)))
        return profile_intern(profile, name);
    if (!(name = text_attribute(function, DW_AT_name)))
        return 0;
    Dwarf_Die declaration = declaration_of(*function), scope;
    if (is_written_in_c(function) || !dwarf_diecu(&declaration, &scope, NULL, NULL))
        return profile_intern(profile, name);

    char qualified[LONGEST_NAME];
    size_t length = 0;
    while (step_towards(&scope, dwarf_dieoffset(&declaration)) && length < sizeof qualified) {
        const char *qualifier = qualifier_of(&scope);
        if (qualifier)
            length += snprintf(qualified + length, sizeof qualified - length, "%s::", qualifier);
    }
    if (length < sizeof qualified)
        snprintf(qualified + length, sizeof qualified - length, "%s", name);
    return profile_intern(profile, qualified);
}

// Completes a path that is relative to where `unit` was compiled. `path` may be NULL.
static profile_text dwarf_source_path(struct profile *profile, Dwarf_Die *unit, const char *path) {
    if (!path)
        return 0;
    const char *folder = text_attribute(unit, DW_AT_comp_dir);
    if (path[0] == '/' || !folder || folder[0] != '/')
        return profile_intern(profile, path);
    char whole[2 * PATH_MAX];
    snprintf(whole, sizeof whole, "%s/%s", folder, path);
    return profile_intern(profile, whole);
}

enum { DEEPEST_NESTING = 512 };

// A function, or an inlined copy of one, that holds some of the addresses.
struct scope {
    Dwarf_Die entry;
    uint32_t caller; // the scope that it was inlined into, or PROFILE_NONE
};

struct reader {
    struct lookups lookups;
    uint64_t code_start;
    Dwarf_Die unit;           // has the line table
    uint64_t discarded_limit; // how far the unit's discarded code reaches
    ARRAY(struct scope) scopes;
};

// Steps through an entry's ranges, as the lookups in each. `*position` starts at 0.
static bool next_range(struct reader *reader, Dwarf_Die *entry, ptrdiff_t *position,
                       Dwarf_Addr *base, struct lookups *inside) {
    Dwarf_Addr start, limit;
    while ((*position = dwarf_ranges(entry, *position, base, &start, &limit)) > 0) {
        *inside = lookups_within(reader->lookups, start, limit);
        // What the linker threw away is left at address 0, and may be long enough to reach code.
        if (start < reader->code_start)
            reader->discarded_limit = MAX(reader->discarded_limit, limit);
        else if (inside->count)
            return true;
    }
    return false;
}

// Makes `entry` the innermost scope of its addresses. Returns PROFILE_NONE if it holds none.
static uint32_t enter_scope(struct reader *reader, Dwarf_Die *entry, uint32_t caller) {
    uint32_t index = PROFILE_NONE;
    struct lookups inside;
    Dwarf_Addr base;
    for (ptrdiff_t position = 0; next_range(reader, entry, &position, &base, &inside);) {
        if (index == PROFILE_NONE) {
            struct scope *scope = APPEND(reader->scopes);
            *scope = (struct scope){*entry, caller};
            index = reader->scopes.count - 1;
        }
        ARRAY_EACH (lookup, inside)
            lookup->scope = index;
    }
    return index;
}

// Looks everywhere, because code can be nested in a type or a function that has no code itself.
static void find_scopes(struct reader *reader, Dwarf_Die *parent, uint32_t enclosing, int depth) {
    Dwarf_Die entry;
    if (depth == DEEPEST_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        uint32_t scope = enclosing;
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram)
            scope = enter_scope(reader, &entry, PROFILE_NONE);
        else if (tag == DW_TAG_inlined_subroutine && enclosing != PROFILE_NONE)
            scope = enter_scope(reader, &entry, enclosing);
        find_scopes(reader, &entry, scope, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

struct source_place {
    const char *file;
    int line;
};

static struct source_place place_of_address(struct reader *reader, uint64_t address) {
    struct source_place place = {0};
    // libdw sorts a unit's rows into one table, where those of discarded code pass for real ones.
    if (address < reader->discarded_limit)
        return place;
    Dwarf_Line *row = dwarf_getsrc_die(&reader->unit, address);
    if (row && dwarf_lineno(row, &place.line) == 0)
        place.file = dwarf_linesrc(row, NULL, NULL);
    return place;
}

static struct source_place place_of_call(struct reader *reader, Dwarf_Die *inlined) {
    struct source_place place = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
        place.line = (int)number;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&reader->unit, &files, NULL) == 0)
        place.file = dwarf_filesrc(files, number, NULL, NULL);
    return place;
}

// The function that the location's code belongs to, as far as symbol tables tell.
static struct profile_function outermost_function(const struct lookup *lookup) {
    const struct profile *profile = lookup->profile;
    struct profile_span lines = profile->locations.items[lookup->location].lines;
    if (lines.count == 0)
        return (struct profile_function){0};
    return profile->functions.items[profile->lines.items[lines.first + lines.count - 1].function];
}

static struct profile_function function_of(const struct lookup *lookup, struct scope *scope) {
    struct profile_function function = {0};
    if (!scope || scope->caller == PROFILE_NONE)
        function = outermost_function(lookup);
    if (scope && !function.name)
        function.name = function.system_name = dwarf_function_name(lookup->profile, &scope->entry);
    int start_line;
    if (scope && dwarf_decl_line(&scope->entry, &start_line) == 0)
        function.start_line = start_line;
    return function;
}

static void give_lines(struct reader *reader, struct lookup *lookup) {
    struct profile *profile = lookup->profile;
    struct profile_line lines[DEEPEST_NESTING];
    size_t count = 0;
    struct source_place place = place_of_address(reader, lookup->address);
    // Assembly code has lines and no scope.
    struct scope *scope =
        lookup->scope == PROFILE_NONE ? NULL : &reader->scopes.items[lookup->scope];
    for (;;) {
        struct profile_function function = function_of(lookup, scope);
        function.file = dwarf_source_path(profile, &reader->unit, place.file);
        bool is_inlined = scope && scope->caller != PROFILE_NONE;
        if (function.name)
            lines[count++] = (struct profile_line){profile_add_function(profile, function),
                                                   is_inlined, place.line};
        if (!is_inlined)
            break;
        place = place_of_call(reader, &scope->entry);
        scope = &reader->scopes.items[scope->caller];
    }
    if (count > 0) {
        profile->locations.items[lookup->location].lines = profile_add_lines(profile, lines, count);
        lookup->has_lines = true;
    }
}

// `tree` holds the unit's entries: it is the unit itself, or its other half in a .dwo file.
static void read_unit(struct reader *reader, Dwarf_Die *tree) {
    struct lookups inside;
    Dwarf_Addr base;
    bool is_needed = false;
    reader->discarded_limit = 0;
    for (ptrdiff_t position = 0; next_range(reader, &reader->unit, &position, &base, &inside);) {
        ARRAY_EACH (lookup, inside) {
            lookup->scope = PROFILE_NONE;
            is_needed |= !lookup->has_lines;
        }
    }
    if (!is_needed)
        return;
    reader->scopes.count = 0;
    find_scopes(reader, tree, PROFILE_NONE, 0);
    // Several units may claim one copy of a template. The first is the one that the linker kept.
    for (ptrdiff_t position = 0; next_range(reader, &reader->unit, &position, &base, &inside);)
        ARRAY_EACH (lookup, inside)
            if (!lookup->has_lines)
                give_lines(reader, lookup);
}

bool lookup_lines(struct lookups lookups, const struct object_file *file, Dwarf *dwarf,
                  const char *module_name) {
    struct reader reader = {.lookups = lookups, .code_start = object_file_code_start(file)};
    Dwarf_CU *unit = NULL;
    Dwarf_Die split;
    uint8_t type;
    size_t units_read = 0;
    bool lacks_split_file = false;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &reader.unit, &split) == 0) {
        progress_show("reading %s: source file %zu", module_name, ++units_read);
        if (type == DW_UT_compile)
            read_unit(&reader, &reader.unit);
        else if (type == DW_UT_skeleton)
            read_unit(&reader, split.addr ? &split : &reader.unit);
        lacks_split_file |= type == DW_UT_skeleton && !split.addr;
    }
    free(reader.scopes.items);
    return lacks_split_file;
}
