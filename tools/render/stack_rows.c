#include "tools/render/stack_rows.h"

#include "tools/render/json.h"

const char *row_title(const struct naming *naming) {
    return naming->traces ? "stack" : naming->group_label ? naming->group_label : "function";
}

void find_stacks_of_rows(json_t *stacks, const struct profile *profile, struct namer *namer) {
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct named_stack stack = namer_stack(namer, sample);
        const char *key = namer_text(namer, stack.names[0]);
        if (!json_is_null(json_object_get(stacks, key)))
            continue;
        json_t *names = json_array();
        for (size_t i = 1; i < stack.count; i++)
            json_array_append_new(names, json_text(namer_text(namer, stack.names[i])));
        json_object_set_new(stacks, key, names);
    }
}

const char *leaf_of_stack(const json_t *stack) {
    return json_array_size(stack) ? json_string_value(json_array_get(stack, 0)) : NAME_NO_STACK;
}

void table_stack(struct table *table, enum style style, const json_t *stack) {
    table_cell(table, style, "%s", leaf_of_stack(stack));
    for (size_t i = 1; i < json_array_size(stack); i++) {
        for (size_t column = 1; column < table->columns.count; column++)
            table_cell(table, STYLE_PLAIN, "%s", "");
        table_cell(table, STYLE_PLAIN, "  %s", json_string_value(json_array_get(stack, i)));
    }
}

void json_set_stack(json_t *row, json_t *stack) {
    json_object_set_new(row, "name", json_string(leaf_of_stack(stack)));
    json_object_set_new(row, "stack", json_is_array(stack) ? json_incref(stack) : json_array());
}
