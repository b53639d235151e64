// The file is words of the writer's size and byte order, and then /proc/PID/maps as text:
//
//     0, 3, 0, microseconds between samples, 0       the header
//     samples, depth, addresses with the leaf first  for each stack, which may come more than once
//     0, 1, 0                                        the end
#include "tools/formats/gperftools_cpu.h"

#include "dump/profile/kinds.h"
#include "tools/base/input_limits.h"
#include "tools/base/memory.h"
#include "tools/formats/text_heap_maps.h"

#include <stdlib.h>

enum { HEADER_WORDS = 5, NS_PER_MICROSECOND = 1000 };
#define LONGEST_PERIOD_MICROSECONDS UINT32_MAX

struct words {
    const uint8_t *at, *end;
    size_t size;
    bool is_big_endian;
};

struct reader {
    struct words words;
    struct profile *profile;
    struct key_table locations;
    ARRAY(uint32_t) stack;
};

static size_t words_left(const struct words *words) {
    return (words->end - words->at) / words->size;
}

static uint64_t take(struct words *words) {
    uint64_t word = 0;
    for (size_t i = 0; i < words->size; i++)
        word = word << 8 | words->at[words->is_big_endian ? i : words->size - 1 - i];
    words->at += words->size;
    return word;
}

// Returns the period in microseconds, or 0 if no size and order of words gives a header.
static uint64_t take_header(const uint8_t *bytes, size_t size, struct words *words) {
    for (int form = 0; form < 4; form++) {
        *words = (struct words){bytes, bytes + size, form & 1 ? 4 : 8, form & 2};
        uint64_t header[HEADER_WORDS] = {0};
        for (size_t i = 0; i < HEADER_WORDS && words_left(words); i++)
            header[i] = take(words);
        if (size >= HEADER_WORDS * words->size && !header[0] && header[1] == 3 && !header[2] &&
            header[3] && header[3] <= LONGEST_PERIOD_MICROSECONDS && !header[4])
            return header[3];
    }
    return 0;
}

bool is_gperftools_cpu(const void *bytes, size_t size) {
    return take_header(bytes, size, &(struct words){0}) != 0;
}

// Only the leaf's address is not a return address. Some unwinders give the leaf twice.
static void read_stack(struct reader *reader, size_t depth) {
    uint64_t leaf = 0;
    reader->stack.count = 0;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = take(&reader->words);
        if (i == 1 && address == leaf)
            continue;
        leaf = i ? leaf : address;
        *APPEND(reader->stack) =
            location_of_address(reader->profile, &reader->locations, address - (i && address));
    }
}

static const char *read_samples(struct reader *reader) {
    struct profile *profile = reader->profile;
    struct words *words = &reader->words;
    while (words_left(words) >= 2) {
        uint64_t count = take(words), depth = take(words);
        if (depth > words_left(words))
            break;
        if (count == 0 && depth == 1) {
            take(words);
            return NULL;
        }
        if (depth > INPUT_MAX_DEPTH || count > (uint64_t)(INPUT_MAX_TOTAL / profile->period))
            return "a stack's depth or count is over the limit";
        read_stack(reader, depth);
        double ns = (double)count * (double)profile->period;
        struct profile_value values[] = {
            {(int64_t)count, (double)count},
            {(int64_t)count * profile->period, ns * (double)profile->period}};
        struct profile_sample sample = {
            .frames = profile_add_frames(profile, reader->stack.items, reader->stack.count)};
        profile_add_sample(profile, sample, values);
        if (profile->samples.count > INPUT_MAX_SAMPLES ||
            profile->locations.count > INPUT_MAX_LOCATIONS)
            return "there are more stacks or addresses than the limit";
    }
    return "it is cut off; the profiler finishes its file only at exit or in ProfilerStop";
}

static const char *read_all(struct reader *reader, uint64_t period_microseconds) {
    struct profile *profile = reader->profile;
    profile_add_kind(profile, kind_named("samples"));
    profile_add_kind(profile, kind_named("cpu"));
    profile->period_type = profile->types.items[1];
    profile->period = (int64_t)period_microseconds * NS_PER_MICROSECOND;
    const char *cause = read_samples(reader);
    if (cause)
        return cause;
    struct text map = {(const char *)reader->words.at, (const char *)reader->words.end};
    if (!text_heap_read_maps(profile, map))
        return "there are more mappings than the limit";
    return NULL;
}

struct profile *gperftools_cpu_read(const void *bytes, size_t size, struct failure *failure) {
    struct reader reader = {.profile = profile_new()};
    uint64_t period = take_header(bytes, size, &reader.words);
    const char *cause = !period ? "it has no header" : read_all(&reader, period);
    key_table_end(&reader.locations);
    free(reader.stack.items);
    if (!cause)
        return reader.profile;
    fail(failure, "a CPU profile from gperftools: %s", cause);
    profile_free(reader.profile);
    return NULL;
}
