// What the page says of its dumps besides their stacks. tools/web/data.js gives the shapes.
// Each returns NULL, or marks the payload as failed, when memory runs out.
#pragma once

#include "tools/analysis/leaks/leaks.h"
#include "tools/page/page.h"
#include "tools/page/payload.h"

// Its name, time, facts, warnings and resident memory.
json_t *describe_dump(const struct page_dump *dump, struct payload *payload);

json_t *describe_leaks(const struct leak_report *report, struct payload *payload);
