#include "tools/scan/fields.h"

#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/proc/symbols/dwarf_file.h"

#include <dwarf.h>
#include <string.h>

enum { DEEPEST_SCOPE = 16, DEEPEST_FIELD = 8 };

struct variable {
    uint64_t start;
    Dwarf_Die entry;
};

struct fields {
    struct dwarf_file file;
    ARRAY(struct variable) variables; // by start
};

static int by_start(const void *left, const void *right) {
    const struct variable *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void add_variable(struct fields *fields, Dwarf_Die *entry) {
    Dwarf_Attribute location, indexed;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(entry, DW_AT_location, &location) ||
        dwarf_whatform(&location) != DW_FORM_exprloc ||
        dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
        return;
    Dwarf_Addr start = steps->number;
    if (steps->atom == DW_OP_addr ||
        (steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
         dwarf_formaddr(&indexed, &start) == 0))
        *APPEND(fields->variables) = (struct variable){start, *entry};
}

// A function's own statics are left out: reading every function would take many times as long.
static void add_variables(struct fields *fields, Dwarf_Die *scope, int depth) {
    Dwarf_Die entry;
    if (depth == DEEPEST_SCOPE || dwarf_child(scope, &entry) != 0)
        return;
    do {
        if (dwarf_tag(&entry) == DW_TAG_variable)
            add_variable(fields, &entry);
        else if (dwarf_tag(&entry) == DW_TAG_namespace)
            add_variables(fields, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

struct fields *fields_open(struct finder *finder, struct module_files *files) {
    struct fields *fields = calloc(1, sizeof *fields);
    if (!dwarf_file_open(&fields->file, finder, files->debug.elf ? &files->debug : &files->binary))
        return fields;
    Dwarf_Die top;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(fields->file.dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        progress_show("reading the variables of %s", basename(files->binary.path));
        add_variables(fields, &top, 0);
    }
    SORT(fields->variables, by_start);
    return fields;
}

void fields_close(struct fields *fields) {
    if (!fields)
        return;
    dwarf_file_close(&fields->file);
    free(fields->variables.items);
    free(fields);
}

// The entry's type, without typedefs and qualifiers.
static bool type_of(Dwarf_Die *entry, Dwarf_Die *type) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

// C and C++ reserve such names for their libraries. In Rust, `__0` is a field of a tuple.
static bool is_reserved(const char *name) {
    return name && name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

// Rust's library has plain field names, so its wrappers and containers are known by their own.
static bool is_rust_library_type(Dwarf_Die *type) {
    static const char *const STARTS[] = {
        "Mutex<",    "RwLock<",     "OnceLock<",   "LazyLock<", "Once",     "Cell<",    "RefCell<",
        "Unsafe",    "Atomic",      "Vec<",        "VecDeque<", "HashMap<", "HashSet<", "BTreeMap<",
        "BTreeSet<", "LinkedList<", "BinaryHeap<", "String",    "Arc<",     "Rc<",      "Box<",
    };
    Dwarf_Die unit;
    const char *name = dwarf_diename(type);
    if (!name || dwarf_srclang(dwarf_diecu(type, &unit, NULL, NULL)) != DW_LANG_Rust)
        return false;
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (strncmp(name, STARTS[i], strlen(STARTS[i])) == 0)
            return true;
    return false;
}

// Finds the member or base class that holds `*offset`, and makes the offset relative to it. An
// empty base shares its place with a member, and comes first, so the last that fits is taken.
static bool find_member(Dwarf_Die *type, uint64_t *offset, Dwarf_Die *found) {
    int tag = dwarf_tag(type);
    Dwarf_Die member;
    if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) || is_rust_library_type(type) ||
        dwarf_child(type, &member) != 0)
        return false;
    uint64_t found_start = UINT64_MAX;
    do {
        Dwarf_Attribute attribute;
        Dwarf_Die its_type;
        Dwarf_Word start, size;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) ||
            start > *offset || !type_of(&member, &its_type))
            continue;
        // A class that is only declared here has no size, so the nearest start has to do.
        bool fits = dwarf_aggregate_size(&its_type, &size) == 0
                        ? *offset - start < size
                        : found_start == UINT64_MAX || start >= found_start;
        if (fits) {
            *found = member;
            found_start = start;
        }
    } while (dwarf_siblingof(&member, &member) == 0);
    *offset -= found_start;
    return found_start != UINT64_MAX;
}

char *fields_extend_name(const struct fields *fields, const char *variable, uint64_t start,
                         uint64_t offset) {
    char *name = strdup(variable);
    struct variable key = {.start = start};
    const struct variable *found =
        fields && fields->variables.count
            ? bsearch(&key, fields->variables.items, fields->variables.count, sizeof key, by_start)
            : NULL;
    Dwarf_Die entry = found ? found->entry : (Dwarf_Die){0}, type;
    for (int depth = 0; found && depth < DEEPEST_FIELD; depth++) {
        if (!type_of(&entry, &type) || !find_member(&type, &offset, &entry) ||
            is_reserved(dwarf_diename(&entry)))
            break;
        if (!dwarf_diename(&entry)) // a base class, or a structure with no name
            continue;
        char *longer = format_text("%s.%s", name, dwarf_diename(&entry));
        free(name);
        name = longer;
    }
    return name;
}
