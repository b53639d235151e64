// What every JSON report needs beyond jansson. Only json_print_or_die exits.
#pragma once

#include "dump/profile/profile.h"

#include <jansson.h>
#include <stdio.h>

// A string from any bytes: those that are not UTF-8 become \xNN. Null for NULL.
json_t *json_text(const char *text);

// The nearest whole number, or null for NAN, which stands for "not known".
json_t *json_amount(double amount);

// Appends the profile's warnings to an array, leaving out those that it already holds.
void json_add_warnings(json_t *warnings, const struct profile *profile);
// The same with those that concern only one sample type.
void json_add_warnings_of(json_t *warnings, const struct profile *profile, const char *type);

// Prints a document and a newline, and releases it. NULL means that memory ran out.
void json_print_or_die(json_t *document, FILE *out);
