// What every JSON report needs beyond jansson.
#pragma once

#include "dump/profile/profile.h"

#include <jansson.h>
#include <stdio.h>

// A string from any bytes: those that are not UTF-8 become \xNN. Null for NULL.
json_t *json_text(const char *text);

// The nearest whole number, or null for NAN, which stands for "not known".
json_t *json_amount(double amount);

// Prints a document and a newline, and releases it.
void json_print(json_t *document, FILE *out);
