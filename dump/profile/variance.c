#include "dump/profile/variance.h"

#include "dump/base/golden_ratio.h"
#include "dump/profile/heap_profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHECKSUM_DIGITS = 16, ENTRY_MAX_BYTES = 32 };

// The label keys and the unit by which a draw is known (see variance.h), as this profile numbers
// them. One that the profile lacks matches nothing.
struct draw_keys {
    profile_text born, size, merged, unit_bytes;
};

static struct draw_keys find_keys(const struct profile *profile) {
    return (struct draw_keys){
        profile_find_string(profile, LABEL_BORN), profile_find_string(profile, LABEL_BYTES),
        profile_find_string(profile, LABEL_MERGED), profile_find_string(profile, "bytes")};
}

// The size that was asked for, if the sample is a single draw. Otherwise -1.
static int64_t size_of_draw(const struct profile *profile, const struct draw_keys *keys,
                            size_t sample) {
    const struct profile_label *size = profile_find_label(profile, sample, keys->size);
    if (!size || !profile_find_label(profile, sample, keys->born) ||
        profile_find_label(profile, sample, keys->merged))
        return -1;
    return size->number;
}

static double implied_variance(const struct profile *profile, const struct draw_keys *keys,
                               int64_t size, size_t type, int64_t amount) {
    if (size < 0)
        return 0;
    bool is_bytes = profile->types.items[type].unit == keys->unit_bytes;
    return variance_of_draw(fabs((double)amount), is_bytes ? (double)size : 1);
}

// The upper 32 bits of the double, rounded: 20 bits of precision are plenty for an error bound.
static uint32_t upper_half(double variance) {
    uint64_t bits;
    memcpy(&bits, &variance, sizeof bits);
    return (bits + (UINT64_C(1) << 31)) >> 32;
}

static double from_upper_half(uint64_t half) {
    uint64_t bits = half << 32;
    double variance;
    memcpy(&variance, &bits, sizeof variance);
    return isfinite(variance) && variance > 0 ? variance : 0;
}

// Part of the file format: it must never change.
static uint64_t add_to_checksum(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * GOLDEN_MULTIPLIER + 1;
    return sum ^ sum >> 32;
}

static uint64_t add_samples_to_checksum(uint64_t sum, const struct profile *profile) {
    struct draw_keys keys = find_keys(profile);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        sum = add_to_checksum(sum, size_of_draw(profile, &keys, sample));
        for (size_t type = 0; type < profile->types.count; type++)
            sum = add_to_checksum(sum, profile_values(profile, sample)[type].amount);
    }
    return sum;
}

static uint64_t add_entries_to_checksum(uint64_t sum, const char *entries) {
    for (; *entries; entries++)
        sum = add_to_checksum(sum, (uint8_t)*entries);
    return sum;
}

// printf would take a fifth of a large dump's time.
static char *put_hex(char *to, uint64_t number, int digits) {
    while (digits < 16 && number >> 4 * digits)
        digits++;
    while (digits--)
        *to++ = "0123456789abcdef"[number >> 4 * digits & 15];
    return to;
}

#define HEAD_BYTES (sizeof VARIANCE_NOTE_PREFIX - 1 + CHECKSUM_DIGITS)

static bool make_room_for_head(struct variance_note *note) {
    return note->text.count || ARRAY_EXTEND(note->text, HEAD_BYTES + 1);
}

bool variance_note_add(struct variance_note *note, const struct profile *profile) {
    if (!make_room_for_head(note))
        return false;
    struct draw_keys keys = find_keys(profile);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t size = size_of_draw(profile, &keys, sample);
        for (size_t type = 0; type < profile->types.count; type++, note->gap++) {
            struct profile_value value = profile_values(profile, sample)[type];
            uint32_t bits = upper_half(value.variance);
            if (bits == upper_half(implied_variance(profile, &keys, size, type, value.amount)))
                continue;
            char *room = ARRAY_EXTEND(note->text, ENTRY_MAX_BYTES);
            if (!room)
                return false;
            room[-1] = ' '; // in place of the NUL
            char *colon = put_hex(room, note->gap, 1);
            *colon = ':';
            note->text.count = put_hex(colon + 1, bits, 1) + 1 - note->text.items;
            note->gap = 0;
        }
    }
    note->checksum = add_samples_to_checksum(note->checksum, profile);
    return true;
}

char *variance_note_finish(struct variance_note *note) {
    if (!make_room_for_head(note))
        return NULL;
    char *text = note->text.items;
    put_hex(stpcpy(text, VARIANCE_NOTE_PREFIX),
            add_entries_to_checksum(note->checksum, text + HEAD_BYTES), CHECKSUM_DIGITS);
    return text;
}

bool variance_restore(struct profile *profile, const char *note) {
    char *next;
    uint64_t stored = strtoull(note + strlen(VARIANCE_NOTE_PREFIX), &next, 16);
    if (stored != add_entries_to_checksum(add_samples_to_checksum(0, profile), next))
        return false;
    struct draw_keys keys = find_keys(profile);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t size = size_of_draw(profile, &keys, sample);
        struct profile_value *values = profile_values(profile, sample);
        for (size_t type = 0; type < profile->types.count; type++)
            values[type].variance =
                implied_variance(profile, &keys, size, type, values[type].amount);
    }
    for (size_t at = 0; *next == ' ';) {
        uint64_t gap = strtoull(next + 1, &next, 16);
        if (*next != ':' || gap >= profile->values.count - at)
            break;
        at += gap;
        profile->values.items[at].variance = from_upper_half(strtoull(next + 1, &next, 16));
    }
    return true;
}
