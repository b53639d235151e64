// The frames are sorted and the symbols streamed past them, so the memory needed goes with the
// number of frames and not with the size of the program.
#include "dump/symbols/symbols.h"

#include "dump/symbols/elf_file.h"
#include "dump/symbols/symbol_rank.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SYMBOLS_PER_READ = 2048, FIRST_NAME_READ = 256, LONGEST_NAME = 64 << 10 };

struct wanted {
    uint64_t module, address; // the address is the file's own, without the load bias
    uint32_t frame;
    // The best symbol so far.
    unsigned rank; // 0 for none
    uint64_t size, name_offset, name_limit;
};

static int compare_wanted(const void *left, const void *right) {
    const struct wanted *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static size_t first_at_or_after(const struct wanted *wanted, size_t count, uint64_t address) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (wanted[middle].address < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static unsigned rank_of(const struct elf_file *file, const Elf64_Sym *symbol,
                        uint64_t name_offset) {
    char start[2] = "__";
    elf_file_read(file, name_offset, start, sizeof start);
    return symbol_rank(symbol, start);
}

static void offer(const struct elf_file *file, const Elf64_Sym *symbol, const Elf64_Shdr *names,
                  struct wanted *wanted, size_t count) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info), rank = 0;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_name == 0 || symbol->st_name >= names->sh_size)
        return;
    uint64_t name_offset = names->sh_offset + symbol->st_name;
    for (size_t i = first_at_or_after(wanted, count, symbol->st_value);
         i < count && wanted[i].address - symbol->st_value < symbol->st_size; i++) {
        struct wanted *best = &wanted[i];
        rank = rank ? rank : rank_of(file, symbol, name_offset);
        if (best->rank &&
            (best->size < symbol->st_size || (best->size == symbol->st_size && best->rank >= rank)))
            continue;
        best->rank = rank;
        best->size = symbol->st_size;
        best->name_offset = name_offset;
        best->name_limit = names->sh_offset + names->sh_size;
    }
}

static bool search_tables(const struct elf_file *file, struct wanted *wanted, size_t count) {
    Elf64_Sym *symbols = calloc(SYMBOLS_PER_READ, sizeof *symbols);
    for (size_t i = 0; symbols && i < file->section_count; i++) {
        const Elf64_Shdr *table = &file->sections[i];
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
            table->sh_link >= file->section_count)
            continue;
        for (uint64_t done = 0, total = table->sh_size / sizeof *symbols; done < total;) {
            size_t batch = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
            if (!elf_file_read(file, table->sh_offset + done * sizeof *symbols, symbols,
                               batch * sizeof *symbols))
                break;
            for (size_t each = 0; each < batch; each++)
                offer(file, &symbols[each], &file->sections[table->sh_link], wanted, count);
            done += batch;
        }
    }
    bool had_memory = symbols != NULL;
    free(symbols);
    return had_memory;
}

static bool read_name(const struct elf_file *file, const struct wanted *best, char *name) {
    for (size_t tried = FIRST_NAME_READ; tried <= LONGEST_NAME; tried *= 4) {
        uint64_t left = best->name_limit - best->name_offset;
        size_t size = left < tried ? left : tried;
        if (!elf_file_read(file, best->name_offset, name, size))
            return false;
        if (memchr(name, '\0', size)) {
            name[strcspn(name, "@")] = '\0'; // a symbol version is no part of the name
            return name[0];
        }
    }
    return false;
}

static bool open_module(struct elf_file *file, const struct snapshot *snapshot,
                        const struct snapshot_module *module, const char *process) {
    const char *path = snapshot->text.items + module->path;
    char *places[3] = {0};
    if (process) {
        if (asprintf(&places[0], "%s/root%s", process, path) < 0)
            places[0] = NULL;
        // These two reach a file that has been replaced or deleted. The last needs privileges.
        if (!module->is_program || asprintf(&places[1], "%s/exe", process) < 0)
            places[1] = NULL;
        if (asprintf(&places[2], "%s/map_files/%" PRIx64 "-%" PRIx64, process, module->start,
                     module->limit) < 0)
            places[2] = NULL;
    }
    bool is_open = false;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        is_open = is_open || (places[i] && elf_file_open(file, places[i], module));
        free(places[i]);
    }
    return is_open || elf_file_open(file, path, module);
}

static void name_in_file(const struct elf_file *file, struct wanted *wanted, size_t count,
                         struct profile *profile, uint32_t *functions) {
    char *name = malloc(LONGEST_NAME);
    if (!name || !search_tables(file, wanted, count))
        profile->out_of_memory = true;
    for (size_t i = 0; name && i < count; i++) {
        if (i > 0 && wanted[i].rank && wanted[i].name_offset == wanted[i - 1].name_offset) {
            functions[wanted[i].frame] = functions[wanted[i - 1].frame];
        } else if (wanted[i].rank && read_name(file, &wanted[i], name)) {
            // pprof demangles a name only if the two are the same.
            profile_text text = profile_intern(profile, name);
            functions[wanted[i].frame] = profile_add_function(
                profile, (struct profile_function){.name = text, .system_name = text});
        }
    }
    free(name);
}

void symbols_name_frames(const struct snapshot *snapshot, const struct symbol_search *search,
                         struct profile *profile, uint32_t *functions) {
    size_t count = 0;
    struct wanted *wanted = calloc(snapshot->frames.count, sizeof *wanted);
    profile->out_of_memory |= !wanted;
    for (uint32_t frame = 0; frame < snapshot->frames.count; frame++) {
        const struct ledger_frame *record = &snapshot->frames.items[frame];
        functions[frame] = PROFILE_NONE;
        if (wanted && record->module)
            wanted[count++] = (struct wanted){
                .module = record->module,
                .address = record->address - snapshot->modules.items[record->module - 1].load_bias,
                .frame = frame,
            };
    }
    if (count > 0)
        qsort(wanted, count, sizeof *wanted, compare_wanted);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && wanted[end].module == wanted[first].module)
            end++;
        struct elf_file file;
        if (open_module(&file, snapshot, &snapshot->modules.items[wanted[first].module - 1],
                        search->process)) {
            name_in_file(&file, wanted + first, end - first, profile, functions);
            elf_file_close(&file);
        }
    }
    free(wanted);
}
