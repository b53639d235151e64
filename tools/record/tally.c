#include "tools/record/tally.h"

#include "dump/base/label_list.h"
#include "dump/profile/heap_profile.h"

#include <stdlib.h>

// A label such as a request's id would otherwise make a long recording grow without end.
enum { MOST_LABEL_LISTS = 20000 };

static uint32_t number_of(struct tally *tally, struct key_table *table, const void *key,
                          size_t size) {
    uint32_t number = tally->out_of_memory ? PROFILE_NONE : key_table_add(table, key, size);
    tally->out_of_memory = number == PROFILE_NONE;
    return number;
}

uint32_t tally_text(struct tally *tally, const char *text) {
    uint32_t number = string_table_add(&tally->texts, text);
    tally->out_of_memory |= tally->texts.out_of_memory;
    return number;
}

uint32_t tally_labels(struct tally *tally, const char *list) {
    size_t size = label_list_size(list, SIZE_MAX);
    if (tally->label_lists.keys.count >= MOST_LABEL_LISTS && *list &&
        key_table_find(&tally->label_lists, list, size) == PROFILE_NONE) {
        tally->has_dropped_labels = true;
        return number_of(tally, &tally->label_lists, "", 1);
    }
    return number_of(tally, &tally->label_lists, list, size);
}

static uint32_t named_location(struct tally *tally, const char *name) {
    struct tally_location location = {.module = PROFILE_NONE, .name = tally_text(tally, name)};
    return number_of(tally, &tally->locations, &location, sizeof location);
}

static uint32_t module_of(struct tally *tally, const struct code_mapping *mapping,
                          struct process_stamp process) {
    struct tally_module module = {.process = process};
    if (mapping && mapping->file)
        module = (struct tally_module){.file = mapping->file,
                                       .start = mapping->start,
                                       .limit = mapping->limit,
                                       .file_offset = mapping->file_offset,
                                       .load_bias = mapping->load_bias,
                                       .is_placed = mapping->bias == BIAS_KNOWN};
    return number_of(tally, &tally->modules, &module, sizeof module);
}

uint32_t tally_stack(struct tally *tally, const struct stack *stack, struct process_stamp process) {
    uint32_t locations[MOST_FRAMES + 1];
    struct tally_location location = {0};
    size_t count = 0;
    for (; count < stack->count; count++) {
        const struct stack_frame *frame = &stack->frames[count];
        if (count == 0 || frame->mapping != frame[-1].mapping)
            location.module = module_of(tally, frame->mapping, process);
        location.address = frame->address;
        locations[count] = number_of(tally, &tally->locations, &location, sizeof location);
    }
    if (!stack->is_whole)
        locations[count++] = named_location(tally, FRAME_CUT);
    return number_of(tally, &tally->stacks, locations, count * sizeof *locations);
}

uint32_t tally_stand_in(struct tally *tally, const char *name) {
    uint32_t location = named_location(tally, name);
    return number_of(tally, &tally->stacks, &location, sizeof location);
}

void tally_add(struct tally *tally, const struct tally_key *key, struct tally_sum sum) {
    uint32_t row = number_of(tally, &tally->rows, key, sizeof *key);
    if (row == tally->sums.count && !ARRAY_EXTEND(tally->sums, 1))
        tally->out_of_memory = true;
    if (tally->out_of_memory)
        return;
    tally->sums.items[row].count += sum.count;
    tally->sums.items[row].ns += sum.ns;
    tally->sums.items[row].ns_variance += sum.ns_variance;
}

void tally_end(struct tally *tally) {
    key_table_end(&tally->modules);
    key_table_end(&tally->locations);
    key_table_end(&tally->stacks);
    key_table_end(&tally->label_lists);
    key_table_end(&tally->rows);
    free(tally->sums.items);
    string_table_end(&tally->texts);
}
