// qsort, as a heapsort, which needs no memory and no recursion, and has no slow
// case. Unlike glibc's, it does not keep equal items in their order.
#include <stdlib.h>

struct items {
    char *base;
    size_t size;
    int (*compare)(const void *, const void *, void *);
    void *context;
};

static int is_before(const struct items *items, size_t left, size_t right) {
    return items->compare(items->base + left * items->size, items->base + right * items->size,
                          items->context) < 0;
}

static void swap(const struct items *items, size_t left, size_t right) {
    char *a = items->base + left * items->size, *b = items->base + right * items->size;
    for (size_t i = 0; i < items->size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

static void sift_down(const struct items *items, size_t parent, size_t count) {
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && is_before(items, child, child + 1);
        if (!is_before(items, parent, child))
            return;
        swap(items, parent, child);
    }
}

void qsort_r(void *base, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context) {
    const struct items items = {base, size, compare, context};
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(&items, parent, count);
    while (count-- > 1) {
        swap(&items, 0, count);
        sift_down(&items, 0, count);
    }
}

typedef int comparison(const void *, const void *);

static int compare_plainly(const void *left, const void *right, void *compare) {
    return (*(comparison **)compare)(left, right);
}

void qsort(void *base, size_t count, size_t size, comparison *compare) {
    qsort_r(base, count, size, compare_plainly, &compare);
}
