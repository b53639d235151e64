// Finds the GNU build id in ELF notes, whether they are in memory or were read from a file.
#pragma once

#include <elf.h>
#include <stdint.h>
#include <string.h>

#define BUILD_ID_MAX 64

// Copies the id and returns its length, or 0 if there is none.
static inline size_t build_id_in_notes(const void *notes, size_t size, size_t alignment,
                                       uint8_t id[BUILD_ID_MAX]) {
    const char *bytes = notes;
    size_t padding = alignment == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, bytes + at, sizeof note);
        size_t name = at + sizeof note, content = (name + note.n_namesz + padding) & ~padding;
        if (content + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 &&
            note.n_descsz <= BUILD_ID_MAX) {
            memcpy(id, bytes + content, note.n_descsz);
            return note.n_descsz;
        }
        at = (content + note.n_descsz + padding) & ~padding;
    }
    return 0;
}

static inline void build_id_text(const uint8_t *id, size_t size, char text[2 * BUILD_ID_MAX + 1]) {
    for (size_t i = 0; i < size; i++) {
        *text++ = "0123456789abcdef"[id[i] >> 4];
        *text++ = "0123456789abcdef"[id[i] & 15];
    }
    *text = '\0';
}
