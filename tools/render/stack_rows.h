// Shows the rows that a naming with `traces` gives. Each stands for one whole stack, and its name
// is only a key.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/render/table.h"

#include <jansson.h>

// The title of the column that names the rows, under any naming.
const char *row_title(const struct naming *naming);

// `stacks` is an object with a null for each row that is wanted. Each row that the profile has gets
// an array of names, the leaf first.
void find_stacks_of_rows(json_t *stacks, const struct profile *profile, struct namer *namer);

// NAME_NO_STACK if it is empty or null.
const char *leaf_of_stack(const json_t *stack);

// Fills the last cell of a table's row with the stack's leaf, and adds a line for each caller.
void table_stack(struct table *table, enum style style, const json_t *stack);

// Sets `name` to the stack's leaf, and `stack`.
void json_set_stack(json_t *row, json_t *stack);
