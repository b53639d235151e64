// A name follows the path for as long as its steps have names, as attributes do, or lead to most of
// the memory. It ends at the container: the first object over whose items the memory is spread.
// A variable of a frame, a closure, a class or an lru_cache on the way starts the name afresh.
#include "cpython/heap/names.h"

#include "cpython/heap/roots.h"
#include "cpython/heap/types.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    // An item with less than one part in so many of its container's memory is one of many.
    SPREAD_PARTS = 4,
    // A larger dict is data, and its keys are no names.
    MOST_NAMED_KEYS = 64,
    MOST_NAMED_ATTRIBUTES = 1 << 14,
    // So many objects of one type on a path are the links of a list or a tree.
    LINKED_INSTANCES = 3,
    LINKED_CONTAINERS = 6,
    // A longer name loses its middle.
    FIRST_PARTS = 2,
    LAST_PARTS = 4,
};

enum step_kind {
    STEP_ITEM,      // one of a container's
    STEP_SILENT,    // it adds nothing to the name
    STEP_NAMESPACE, // the same, to a dict whose keys are attributes
    STEP_NAMED,     // `text` is added to the name
    STEP_AFRESH,    // `text` starts a new name, and `place` will end it
    STEP_CACHE,     // `text` is the whole name
};

struct step {
    uint32_t to;
    enum step_kind kind;
    uint32_t text, place; // in the heap's texts
};

// The objects on the way to a block, each with the block through which it leads on.
struct path {
    uint32_t root;
    uint32_t objects[MOST_DEPTH], next[MOST_DEPTH];
    size_t length;
    uint32_t first;
};

__attribute__((format(printf, 2, 3))) static uint32_t add_text(struct heap *heap,
                                                               const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return string_table_add(heap->texts, text);
}

static const char *text_of(const struct heap *heap, uint32_t number) {
    return string_table_get(heap->texts, number);
}

static enum type_kind kind_of(const struct heap *heap, uint32_t id) {
    return id < heap->block_count && is_object(&heap->blocks[id]) ? type_of(heap, id)->kind
                                                                  : KIND_OTHER;
}

static struct path path_to(const struct heap *heap, uint32_t id) {
    uint32_t blocks[MOST_DEPTH];
    size_t depth = 0;
    for (; id < heap->block_count && depth < MOST_DEPTH; id = heap->blocks[id].parent)
        blocks[depth++] = id;
    struct path path;
    path.root = id;
    path.first = depth ? blocks[depth - 1] : NO_NODE;
    for (path.length = 0; depth-- > 0;) {
        if (is_object(&heap->blocks[blocks[depth]])) {
            path.objects[path.length] = blocks[depth];
            path.next[path.length++] = depth ? blocks[depth - 1] : NO_NODE;
        }
    }
    return path;
}

struct match {
    uint64_t target;
    struct reference reference;
    bool is_found;
    uint64_t position; // among the items
};

static void take_first_match(void *context, const struct reference *reference) {
    struct match *match = context;
    if (match->is_found)
        return;
    match->is_found = reference->target == match->target;
    match->reference = *reference;
    match->position += !match->is_found && reference->kind == REFERENCE_ITEM;
}

// A running process may have changed it since, and then it is not found.
static struct match find_reference(struct heap *heap, uint32_t from, uint32_t to) {
    struct match match = {.target = object_of(heap, to)};
    struct visitor visitor = {take_first_match, &match};
    if (from < heap->block_count)
        each_reference(heap, from, &visitor);
    else
        each_reference_of_frame(heap, heap->roots.items[from - heap->block_count].address,
                                &visitor);
    return match;
}

// "outer.inner" for "outer.<locals>.inner".
static struct text qualified_name(struct heap *heap, uint64_t str) {
    static const char LOCALS[] = "<locals>.";
    struct text name = str_at(heap, str);
    for (char *found; (found = strstr(name.bytes, LOCALS));)
        memmove(found, found + strlen(LOCALS), strlen(found + strlen(LOCALS)) + 1);
    return name;
}

// A decorator's wrapper takes the name and module of what it wraps, but keeps its own globals.
static const char *function_name(struct heap *heap, uint64_t function) {
    enum { FUNCTION_GLOBALS = 16 };
    uint64_t globals = word_of(heap, function, FUNCTION_GLOBALS);
    struct text module = str_at(heap, word_of(heap, function, FUNCTION_MODULE));
    if (strcmp(module.bytes, str_at(heap, dict_value(heap, globals, "__name__")).bytes) == 0)
        module = module_name(heap, globals);
    struct text name = qualified_name(heap, word_of(heap, function, FUNCTION_QUALIFIED_NAME));
    return text_of(heap,
                   add_text(heap, "%s%s%s", module.bytes, module.bytes[0] ? "." : "", name.bytes));
}

static struct step step_to_local(struct heap *heap, const struct reference *reference) {
    struct text name =
        str_at(heap, reference->kind == REFERENCE_LOCAL
                         ? local_name(heap, reference->name, (int64_t)reference->index)
                         : 0);
    struct text function =
        qualified_name(heap, word_of(heap, reference->name, heap->layout.code.name));
    return (struct step){.kind = STEP_AFRESH,
                         .text = add_text(heap, "%s", name.bytes[0] ? name.bytes : "a temporary"),
                         .place = add_text(heap, " in %s()", function.bytes)};
}

struct function_search {
    struct heap *heap;
    uint64_t function;
};

static void take_function(void *context, const struct reference *reference) {
    struct function_search *search = context;
    if (!search->function && reference->kind == REFERENCE_FIELD &&
        kind_of_object(search->heap, reference->target) == KIND_FUNCTION)
        search->function = reference->target;
}

static struct step step_into_cache(struct heap *heap, uint32_t cache) {
    struct function_search search = {.heap = heap};
    each_reference(heap, cache, &(struct visitor){take_function, &search});
    if (!search.function)
        return (struct step){.kind = STEP_SILENT};
    return (struct step){
        .kind = STEP_CACHE,
        .text = add_text(heap, "lru_cache of %s", function_name(heap, search.function))};
}

static struct step step_to_field(struct heap *heap, uint32_t from, uint32_t to, uint64_t offset) {
    enum type_kind kind = kind_of(heap, from);
    if (kind == KIND_LRU_CACHE && kind_of(heap, to) != KIND_FUNCTION)
        return step_into_cache(heap, from);
    if (kind == KIND_FUNCTION &&
        (offset == FUNCTION_DEFAULTS || offset == FUNCTION_KEYWORD_DEFAULTS))
        return (struct step){
            .kind = STEP_AFRESH,
            .text = add_text(heap, "default argument"),
            .place = add_text(heap, " of %s", function_name(heap, object_of(heap, from)))};
    struct text name =
        offset ? member_name(heap, type_of(heap, from)->address, offset) : (struct text){0};
    if (!name.bytes[0])
        return (struct step){.kind = STEP_SILENT};
    return (struct step){.kind = STEP_NAMED, .text = add_text(heap, ".%s", name.bytes)};
}

// The function whose tuple of cells this is, or 0.
static uint64_t function_of_closure(struct heap *heap, uint32_t tuple) {
    uint32_t parent = heap->blocks[tuple].parent;
    uint64_t function = kind_of(heap, parent) == KIND_FUNCTION ? object_of(heap, parent) : 0;
    return function && word_of(heap, function, FUNCTION_CLOSURE) == object_of(heap, tuple)
               ? function
               : 0;
}

static struct step step_into_closure(struct heap *heap, uint64_t function, uint32_t tuple,
                                     uint32_t cell) {
    uint64_t from_end = find_reference(heap, tuple, cell).position -
                        word_of(heap, object_of(heap, tuple), OBJECT_LENGTH);
    struct text name =
        str_at(heap, local_name(heap, word_of(heap, function, FUNCTION_CODE), (int64_t)from_end));
    return (struct step){
        .kind = STEP_AFRESH,
        .text = add_text(heap, "%s", name.bytes[0] ? name.bytes : "a variable"),
        .place = add_text(heap, " in the closure of %s", function_name(heap, function))};
}

static struct step step_to_namespace(struct heap *heap, uint32_t from, uint32_t to) {
    enum type_kind kind = kind_of(heap, from);
    uint32_t parent = heap->blocks[from].parent;
    struct step step = {.kind = STEP_NAMESPACE};
    if (kind == KIND_MODULE)
        step.text = add_text(heap, "%s", module_name(heap, object_of(heap, to)).bytes);
    // A class that is a global has its name already.
    else if (kind == KIND_TYPE && (parent >= heap->block_count ||
                                   kind_of(heap, heap->blocks[parent].parent) != KIND_MODULE))
        step.text = add_text(heap, "%s",
                             qualified_name(heap, word_of(heap, object_of(heap, from),
                                                          heap->objects->type_qualified_name))
                                 .bytes);
    return step;
}

static struct step step_from_root(struct heap *heap, uint32_t root, uint32_t to) {
    struct step step = {.kind = STEP_SILENT};
    if (heap->roots.items[root - heap->block_count].kind == FROM_FRAME) {
        struct match match = find_reference(heap, root, to);
        return match.is_found && match.reference.name ? step_to_local(heap, &match.reference)
                                                      : step;
    }
    if (kind_of(heap, to) != KIND_MODULE)
        return step;
    struct text name = module_name(heap, word_of(heap, object_of(heap, to), MODULE_DICT));
    return (struct step){.kind = STEP_AFRESH, .text = add_text(heap, "%s", name.bytes)};
}

// Python interns the literals that look like names. Any other key may be a user's secret.
static bool is_from_source(const struct text *key) {
    for (const char *letter = key->bytes; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            return false;
    return key->is_interned;
}

static struct step work_out_step(struct heap *heap, uint32_t from, uint32_t to, bool is_namespace) {
    if (kind_of(heap, from) == KIND_TUPLE && kind_of(heap, to) == KIND_CELL)
        return step_into_closure(heap, function_of_closure(heap, from), from, to);
    if (from >= heap->block_count)
        return step_from_root(heap, from, to);
    struct match match = find_reference(heap, from, to);
    const struct reference *reference = &match.reference;
    switch (match.is_found ? reference->kind : REFERENCE_ITEM) {
    case REFERENCE_LOCAL:
        return step_to_local(heap, reference);
    case REFERENCE_NAMESPACE:
        return step_to_namespace(heap, from, to);
    case REFERENCE_FIELD:
        return step_to_field(heap, from, to, reference->index);
    case REFERENCE_ATTRIBUTE:
    case REFERENCE_VALUE: {
        struct text key = str_at(heap, reference->name);
        bool is_attribute = is_namespace || reference->kind == REFERENCE_ATTRIBUTE;
        if (key.bytes[0] && (is_attribute || is_from_source(&key)))
            return (struct step){.kind = STEP_NAMED,
                                 .text =
                                     add_text(heap, is_attribute ? ".%s" : "['%s']", key.bytes)};
    }
        return (struct step){.kind = STEP_ITEM};
    default:
        return (struct step){.kind = STEP_ITEM};
    }
}

// -1 for what is no container.
static int64_t length_of(struct heap *heap, uint32_t id) {
    enum type_kind kind = kind_of(heap, id);
    if (kind < KIND_LIST || kind > KIND_DEQUE)
        return -1;
    return (int64_t)word_of(heap, object_of(heap, id),
                            kind == KIND_SET ? SET_LENGTH : OBJECT_LENGTH);
}

// Whether the step is surely to an item, which saves a search through a long container.
static bool is_to_item(struct heap *heap, uint32_t from, uint32_t to, bool is_namespace) {
    if (!is_object(&heap->blocks[to]))
        return true;
    enum type_kind kind = kind_of(heap, from);
    if (kind == KIND_TUPLE && kind_of(heap, to) == KIND_CELL)
        return !function_of_closure(heap, from);
    int64_t most = is_namespace ? MOST_NAMED_ATTRIBUTES : MOST_NAMED_KEYS;
    return length_of(heap, from) > most ||
           (kind != KIND_DICT && length_of(heap, from) >= 0 && !type_of(heap, from)->is_subclass);
}

static struct step step_between(struct holder_namer *namer, uint32_t from, uint32_t to,
                                bool is_namespace) {
    if (is_to_item(namer->heap, from, to, is_namespace))
        return (struct step){.kind = STEP_ITEM};
    struct hash_search search = {.hash = hash_bytes(&to, sizeof to)};
    while (hash_index_next(&namer->index, &search))
        if (namer->steps.items[search.item].to == to)
            return namer->steps.items[search.item];
    struct step step = work_out_step(namer->heap, from, to, is_namespace);
    step.to = to;
    hash_index_add(&namer->index, search.hash, (uint32_t)namer->steps.count);
    return *ARRAY_EXTEND(namer->steps, 1) = step;
}

struct name {
    uint32_t parts[MOST_DEPTH + 2], place;
    size_t count;
    bool is_whole; // it is only a root's, and names no object
};

static void start_name(struct name *name, uint32_t text, uint32_t place) {
    name->parts[0] = text;
    name->count = 1;
    name->place = place;
    name->is_whole = false;
}

static void start_at_root(struct holder_namer *namer, const struct path *path, struct name *name) {
    struct heap *heap = namer->heap;
    const struct root *root = &heap->roots.items[path->root - heap->block_count];
    struct step step = root->kind == FROM_FRAME || root->kind == FROM_MODULES
                           ? step_between(namer, path->root, path->first, false)
                           : (struct step){.kind = STEP_SILENT};
    if (step.kind == STEP_AFRESH) {
        start_name(name, step.text, step.place);
        return;
    }
    if (root->kind == FROM_WORD) {
        char *word =
            heap->process->name_word(heap->process->context, root->span_or_fate, root->address);
        start_name(name, add_text(heap, "%s", word), 0);
        free(word);
    } else if (root->kind == FROM_THREAD_STATE) {
        start_name(name, add_text(heap, "the state of a thread"), 0);
    } else {
        start_name(name, add_text(heap, "a running frame"), 0);
    }
    name->is_whole = true;
}

// What C code holds has no name of its own, so its type stands in: "Cache.items in g_cache".
static void add_part(struct heap *heap, struct name *name, uint32_t object, uint32_t part) {
    if (name->is_whole)
        start_name(name, type_of(heap, object)->name,
                   add_text(heap, " in %s", text_of(heap, name->parts[0])));
    name->parts[name->count++] = part;
}

// The first object of the type at `at`, if that type has come so often since `start` that its
// objects must be linked. Otherwise `at`.
static size_t first_link(struct heap *heap, const struct path *path, const bool *is_namespace,
                         size_t start, size_t at) {
    size_t first = at, count = 0;
    for (size_t i = at + 1; i-- > start;) {
        if (heap->blocks[path->objects[i]].type == heap->blocks[path->objects[at]].type &&
            !is_namespace[i]) {
            first = i;
            count++;
        }
    }
    return count >= (length_of(heap, path->objects[at]) < 0 ? LINKED_INSTANCES : LINKED_CONTAINERS)
               ? first
               : at;
}

static bool is_one_of_many(const struct heap *heap, uint32_t container, uint32_t item) {
    return heap->blocks[item].weight < heap->blocks[container].weight / SPREAD_PARTS;
}

// Goes on from the root's name, and returns the holder's index in the path, which is not empty.
static size_t build_name(struct holder_namer *namer, const struct path *path, struct name *name) {
    struct heap *heap = namer->heap;
    bool is_namespace[MOST_DEPTH + 1] = {0};
    size_t counts[MOST_DEPTH] = {0}; // of the name's parts, on coming to each object
    size_t start = 0, named = 0;
    bool is_at_end = false;
    for (size_t at = 0; at < path->length; at++) {
        counts[at] = name->count;
        size_t link = first_link(heap, path, is_namespace, start, at);
        if (link < at) {
            named = link;
            break;
        }
        if ((is_at_end = at + 1 == path->length))
            break;
        uint32_t from = path->objects[at];
        struct step step = step_between(namer, from, path->next[at], is_namespace[at]);
        if (step.kind == STEP_CACHE) {
            start_name(name, step.text, 0);
            return at + (kind_of(heap, path->objects[at + 1]) == KIND_DICT);
        }
        // A threading.local has a dict with a namespace for each thread, and a function has a
        // tuple with its default arguments.
        enum type_kind above = at ? kind_of(heap, path->objects[at - 1]) : KIND_OTHER;
        if (step.kind == STEP_ITEM &&
            (above == KIND_THREAD_LOCAL || (above == KIND_FUNCTION && start == at)))
            step.kind = above == KIND_FUNCTION ? STEP_SILENT : STEP_NAMESPACE;
        is_namespace[at + 1] = step.kind == STEP_NAMESPACE;
        if (step.kind == STEP_ITEM) {
            if (is_one_of_many(heap, from, path->objects[at + 1]))
                return at;
            if (!name->is_whole && length_of(heap, from) >= 0)
                add_part(heap, name, from, add_text(heap, "[...]"));
            continue;
        }
        if (step.kind == STEP_NAMED && name->is_whole && !is_namespace[at] &&
            kind_of(heap, from) == KIND_DICT)
            continue; // a key, with no name before it
        if (step.kind == STEP_NAMED) {
            add_part(heap, name, path->objects[at - is_namespace[at]], step.text);
        } else if (step.text) {
            start_name(name, step.text, step.place);
            start = at + 1;
        }
        if (step.text || (named == at && !name->is_whole))
            named = at + 1;
    }
    // A container's own table and nodes go with its items.
    if (is_at_end && !name->is_whole &&
        length_of(heap, path->objects[path->length - 1]) > SPREAD_PARTS)
        named = path->length - 1;
    name->count = counts[named];
    return named;
}

static uint32_t join_name(struct heap *heap, const struct name *name) {
    char text[1024] = "";
    for (size_t i = 0, size = 0; i < name->count && size < sizeof text; i++) {
        bool is_cut = name->count > FIRST_PARTS + 1 + LAST_PARTS && i >= FIRST_PARTS &&
                      i < name->count - LAST_PARTS;
        const char *part = !is_cut            ? text_of(heap, name->parts[i])
                           : i == FIRST_PARTS ? ".(...)"
                                              : "";
        size += (size_t)snprintf(text + size, sizeof text - size, "%s", part);
    }
    return add_text(heap, "%s%s", text, text_of(heap, name->place));
}

// "dict of 1,500", or only the type of what has no length.
static uint32_t describe_size(struct heap *heap, uint32_t container) {
    int64_t length = length_of(heap, container);
    char digits[32], grouped[48] = "";
    int count = length < 0 ? 0 : snprintf(digits, sizeof digits, "%" PRId64, length);
    for (int i = 0, size = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            grouped[size++] = ',';
        grouped[size++] = digits[i];
    }
    return add_text(heap, "%s%s%s", text_of(heap, type_of(heap, container)->name),
                    count ? " of " : "", grouped);
}

// The type of the container's item; then the first class of Python's below it, if it is none; then
// the last variable of a frame on the way, which says where a task or a traceback keeps the memory.
static uint32_t describe_chain(struct holder_namer *namer, const struct path *path, size_t first) {
    struct heap *heap = namer->heap;
    uint32_t chain = 0, local = 0;
    bool has_class = false;
    for (size_t at = first; at < path->length; at++) {
        const struct type type = *type_of(heap, path->objects[at]);
        bool is_class = !(type.flags & TYPE_IS_IMMUTABLE);
        if (strcmp(text_of(heap, type.name), "_lru_list_elem") == 0)
            continue;
        if (!chain)
            chain = type.name;
        else if (is_class && !has_class)
            chain = add_text(heap, "%s -> %s", text_of(heap, chain), text_of(heap, type.name));
        has_class |= is_class;
        if ((type.kind == KIND_FRAME || type.kind == KIND_GENERATOR) && at + 1 < path->length) {
            struct step step = step_between(namer, path->objects[at], path->next[at], false);
            if (step.kind == STEP_AFRESH)
                local = add_text(heap, "%s%s", text_of(heap, step.text), text_of(heap, step.place));
        }
    }
    return local ? add_text(heap, "%s -> %s", text_of(heap, chain), text_of(heap, local)) : chain;
}

struct python_finding describe_block(struct holder_namer *namer, uint32_t id) {
    struct heap *heap = namer->heap;
    const struct block *block = &heap->blocks[id];
    struct path path = path_to(heap, id);
    uint32_t owner = path.length ? path.objects[path.length - 1] : NO_NODE;
    struct python_finding finding = {.type = path.length ? type_of(heap, owner)->name : 0};
    if (path.root - heap->block_count >= heap->roots.count) {
        finding.fate = block->state == BLOCK_SPARE ? PYTHON_SPARE : PYTHON_UNCLEAR;
        return finding;
    }
    const struct root *root = &heap->roots.items[path.root - heap->block_count];
    if (block->is_foreign && block->parent != owner && block->state == BLOCK_RAW)
        return (struct python_finding){.fate = PYTHON_FOREIGN};
    if (root->kind == FROM_NOWHERE) {
        finding.fate = root->span_or_fate;
        finding.is_direct = finding.fate == PYTHON_LOST && path.first == id;
        return finding;
    }
    if (!path.length && root->kind == FROM_WORD &&
        !heap->process->spans[root->span_or_fate].is_interpreters)
        return (struct python_finding){.fate = PYTHON_FOREIGN};
    struct name name;
    start_at_root(namer, &path, &name);
    // The container may be C code's own, as an event loop's list of timers is.
    bool is_in_c =
        !path.length || (name.is_whole && is_one_of_many(heap, path.first, path.objects[0]));
    size_t holder = is_in_c ? 0 : build_name(namer, &path, &name);
    finding.holder = join_name(heap, &name);
    finding.is_last_resort = root->kind == FROM_WORD || root->kind == FROM_THREAD_STATE;
    finding.size = is_in_c ? add_text(heap, "C data") : describe_size(heap, path.objects[holder]);
    finding.chain = describe_chain(namer, &path, is_in_c ? 0 : holder + 1);
    return finding;
}

void holder_namer_end(struct holder_namer *namer) {
    free(namer->steps.items);
    free(namer->index.slots);
}
