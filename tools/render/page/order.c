#include "tools/render/page/order.h"

#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/ending.h"

#include <stdlib.h>

static int by_time(const void *left, const void *right) {
    const struct ordered_dump *a = left, *b = right;
    int64_t a_time = a->dump->profile->time_ns, b_time = b->dump->profile->time_ns;
    return a_time != b_time ? (a_time < b_time ? -1 : 1) : (a->place < b->place ? -1 : 1);
}

static int by_series(const void *left, const void *right) {
    const struct ordered_dump *a = left, *b = right;
    return a->series != b->series ? (a->series < b->series ? -1 : 1) : by_time(a, b);
}

static bool find_endings(struct dump_order *order) {
    struct dump_moment *moments = calloc(order->dumps.count, sizeof *moments);
    if (!moments)
        return false;
    for (size_t i = 0; i < order->dumps.count; i++)
        moments[i] = moment_of(order->dumps.items[i].dump->profile);
    order->ending_note = leave_out_endings(moments, order->dumps.count, 1);
    for (size_t i = 0; i < order->dumps.count; i++) {
        order->dumps.items[i].is_left_out = moments[i].is_left_out;
        if (!moments[i].is_left_out)
            order->default_dump = i;
    }
    free(moments);
    return true;
}

bool order_dumps(const struct page_request *request, struct dump_order *order) {
    size_t count = request->dump_count;
    struct ordered_dump *dumps = ARRAY_EXTEND(order->dumps, count);
    if (!dumps)
        return false;
    for (size_t i = 0; i < count; i++)
        dumps[i] = (struct ordered_dump){.dump = &request->dumps[i], .place = i};
    qsort(dumps, count, sizeof *dumps, by_time);
    for (size_t i = 0; i < count; i++)
        while (dumps[i].series < i &&
               !can_pair(dumps[dumps[i].series].dump->profile, dumps[i].dump->profile))
            dumps[i].series++;
    qsort(dumps, count, sizeof *dumps, by_series);
    return find_endings(order);
}

void dump_order_end(struct dump_order *order) {
    free(order->dumps.items);
    free(order->ending_note);
}
