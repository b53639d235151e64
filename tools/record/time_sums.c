#include "tools/record/time_sums.h"

#include "dump/base/label_list.h"
#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"

#include <stdlib.h>

// A label such as a request's id would otherwise make a long recording grow without end.
enum { MOST_LABEL_LISTS = 20000 };

uint32_t time_sums_text(struct time_sums *sums, const char *text) {
    return string_table_add(&sums->texts, text);
}

uint32_t time_sums_labels(struct time_sums *sums, const char *list) {
    size_t size = label_list_size(list, SIZE_MAX);
    if (sums->label_lists.keys.count >= MOST_LABEL_LISTS && *list &&
        key_table_find(&sums->label_lists, list, size) == KEY_NONE) {
        sums->has_dropped_labels = true;
        return key_table_add(&sums->label_lists, "", 1);
    }
    return key_table_add(&sums->label_lists, list, size);
}

static uint32_t named_location(struct time_sums *sums, const char *name) {
    struct time_sums_location location = {.module = PROFILE_NONE,
                                          .name = time_sums_text(sums, name)};
    return key_table_add(&sums->locations, &location, sizeof location);
}

static uint32_t module_of(struct time_sums *sums, const struct code_mapping *mapping,
                          struct process_stamp process) {
    struct time_sums_module module = {.process = process};
    if (mapping && mapping->file)
        module = (struct time_sums_module){.file = mapping->file,
                                           .start = mapping->start,
                                           .limit = mapping->limit,
                                           .file_offset = mapping->file_offset,
                                           .load_bias = mapping->load_bias,
                                           .is_placed = mapping->bias == BIAS_KNOWN};
    return key_table_add(&sums->modules, &module, sizeof module);
}

uint32_t time_sums_stack(struct time_sums *sums, const struct stack *stack,
                         struct process_stamp process) {
    uint32_t locations[MOST_FRAMES + 1];
    struct time_sums_location location = {0};
    size_t count = 0;
    for (; count < stack->count; count++) {
        const struct stack_frame *frame = &stack->frames[count];
        if (count == 0 || frame->mapping != frame[-1].mapping)
            location.module = module_of(sums, frame->mapping, process);
        location.address = frame->address;
        locations[count] = key_table_add(&sums->locations, &location, sizeof location);
    }
    if (!stack->is_whole)
        locations[count++] = named_location(sums, FRAME_CUT);
    return key_table_add(&sums->stacks, locations, count * sizeof *locations);
}

uint32_t time_sums_stand_in(struct time_sums *sums, const char *name) {
    uint32_t location = named_location(sums, name);
    return key_table_add(&sums->stacks, &location, sizeof location);
}

void time_sums_add(struct time_sums *sums, const struct time_sums_key *key,
                   struct time_sums_sum sum) {
    struct time_sums_sum *total = KEYED_ITEM(sums->rows, sums->sums, *key);
    total->count += sum.count;
    total->ns += sum.ns;
    total->ns_variance += sum.ns_variance;
}

void time_sums_end(struct time_sums *sums) {
    key_table_end(&sums->modules);
    key_table_end(&sums->locations);
    key_table_end(&sums->stacks);
    key_table_end(&sums->label_lists);
    key_table_end(&sums->rows);
    free(sums->sums.items);
    string_table_end(&sums->texts);
}
