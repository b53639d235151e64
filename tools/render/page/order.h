// Puts a page's dumps in order, and finds those that were taken while their program ended.
#pragma once

#include "tools/render/page/page.h"

struct ordered_dump {
    const struct page_dump *dump;
    size_t series;    // the same in dumps that can be paired: the place, by time, of the first
    size_t place;     // in the request
    bool is_left_out; // of the verdicts, and of the first view, since its heap was being torn down
};

// A zeroed one is empty.
struct dump_order {
    // The oldest first, but with the dumps of one run together, since a span covers neighbours.
    ARRAY(struct ordered_dump) dumps;
    size_t default_dump; // the last that is not left out
    char *ending_note;   // says what is left out; NULL if nothing is
};

// False when memory runs out. Either way the order needs dump_order_end.
bool order_dumps(const struct page_request *request, struct dump_order *order);
void dump_order_end(struct dump_order *order);
