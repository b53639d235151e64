#include "tools/proc/symbols/dwarf_names.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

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

// g++ records no linker name for what cannot be seen from another file, and that includes all of
// std::vector<T> for a local T. Without its "std::", such a frame would pass for the user's own.
profile_text dwarf_function_name(struct profile *profile, Dwarf_Die *function) {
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

profile_text dwarf_source_path(struct profile *profile, Dwarf_Die *unit, const char *path) {
    if (!path)
        return 0;
    const char *folder = text_attribute(unit, DW_AT_comp_dir);
    if (path[0] == '/' || !folder || folder[0] != '/')
        return profile_intern(profile, path);
    char whole[2 * PATH_MAX];
    snprintf(whole, sizeof whole, "%s/%s", folder, path);
    return profile_intern(profile, whole);
}
