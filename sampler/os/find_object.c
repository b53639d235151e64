#include "sampler/os/find_object.h"

#include "sampler/os/loaded_symbols.h"
#include "sampler/os/pages.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>

// Every glibc's link maps are longer than this, with their private part.
#define LINK_MAP_WORDS 128
#define WORD(field) (offsetof(struct link_map, field) / sizeof(uintptr_t))
// The first private word, l_real, points to the link map itself.
#define SELF_WORD (WORD(l_prev) + 1)
// A search starts again only if a module was unloaded under it, which takes far longer than a walk.
#define MOST_TRIES 100

static struct segments segments_at(uintptr_t start) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)start;
    if (!pages_readable(start, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !pages_readable(start + header->e_phoff, header->e_phnum * sizeof(ElfW(Phdr))))
        return (struct segments){0};
    return (struct segments){(const ElfW(Phdr) *)(start + header->e_phoff), header->e_phnum};
}

struct segments segments_of(const struct dl_find_object *object) {
    if (object->dlfo_link_map == _r_debug.r_map)
        return (struct segments){(const ElfW(Phdr) *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
    struct segments found = segments_at((uintptr_t)object->dlfo_map_start);
    return found.count ? found : segments_at(object->dlfo_link_map->l_addr);
}

// The link map may have been freed, which the caller finds out afterwards.
static uintptr_t word_of(uintptr_t map, size_t index) {
    return __atomic_load_n((const uintptr_t *)map + index, __ATOMIC_ACQUIRE);
}

// Where a link map has l_map_start, and after it l_map_end; or 0. Distributions move them, so they
// are found in libc's own, which is linked at address 0.
static size_t range_word(void) {
    static _Atomic size_t found;
    const struct link_map *libc = libc_module();
    for (size_t i = SELF_WORD; !found && libc && i + 1 < LINK_MAP_WORDS; i++)
        if (word_of((uintptr_t)libc, i) == libc->l_addr &&
            word_of((uintptr_t)libc, i + 1) > (uintptr_t)libc->l_ld)
            found = i;
    return found;
}

// Other things may be mapped in the gaps between the segments of the program or of the loader.
static bool describe(struct dl_find_object *object, uintptr_t bias, uintptr_t address) {
    struct segments segments = segments_of(object);
    bool holds_address = false;
    for (size_t i = 0; i < segments.count; i++) {
        const ElfW(Phdr) *segment = &segments.items[i];
        if (segment->p_type == PT_LOAD)
            holds_address |= address - bias - segment->p_vaddr < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object->dlfo_eh_frame = (void *)(bias + segment->p_vaddr);
    }
    return holds_address;
}

struct search {
    uintptr_t address;
    size_t range; // from range_word
    struct dl_find_object *object;
    uintptr_t last; // the link map at which the last walk ended
};

enum outcome { FOUND, ENDED, LIST_CHANGED };

// dlclose unmaps a module, takes its link map off the list, and frees that. So a walk touches no
// module but the one that holds the address, probes each link map before it reads it, and believes
// what it has read only if that is still a link map afterwards, and its neighbour leads to it.
static enum outcome walk(struct search *search, uintptr_t map, size_t link) {
    size_t range = search->range;
    for (search->last = 0; map;) {
        if (!__libc_single_threaded && !pages_readable(map, (range + 2) * sizeof(uintptr_t)))
            return LIST_CHANGED;
        uintptr_t start = word_of(map, range), limit = word_of(map, range + 1);
        uintptr_t bias = word_of(map, WORD(l_addr)), next = word_of(map, link);
        if (word_of(map, SELF_WORD) != map || (search->last && word_of(search->last, link) != map))
            return LIST_CHANGED;
        if (search->address >= start && search->address < limit) {
            *search->object = (struct dl_find_object){.dlfo_map_start = (void *)start,
                                                      .dlfo_map_end = (void *)limit,
                                                      .dlfo_link_map = (struct link_map *)map};
            if (describe(search->object, bias, search->address))
                return FOUND;
        }
        search->last = map;
        map = next;
    }
    return ENDED;
}

// A link map's memory may be reused for a new module while the walk stands on it. The walk has then
// jumped to the end of the list, perhaps over the module that it seeks. On the way back such a jump
// skips nothing, so only that way proves that there is no such module.
bool find_object_in_list(uintptr_t address, struct dl_find_object *object) {
    struct search search = {address, range_word(), object, 0};
    uintptr_t first = (uintptr_t)_r_debug.r_map;
    for (int tries = 0; search.range && tries < MOST_TRIES; tries++) {
        enum outcome outcome = walk(&search, first, WORD(l_next));
        if (outcome == ENDED)
            outcome = walk(&search, search.last, WORD(l_prev));
        if (outcome == FOUND || (outcome == ENDED && search.last == first))
            return outcome == FOUND;
    }
    return false;
}

static int stand_in(void *address, struct dl_find_object *object) {
    return find_object_in_list((uintptr_t)address, object) ? 0 : -1;
}

// Importing glibc's function, even weakly, would make the loader of 2.34 ask for version 2.35.
int wrap_dl_find_object(void *address, struct dl_find_object *object) {
    typedef int finder(void *, struct dl_find_object *);
    static finder *_Atomic find;
    if (!find)
        find = (finder *)definition_address(definition_in(libc_module(), "_dl_find_object"))
                   ?: stand_in;
    return find(address, object);
}
