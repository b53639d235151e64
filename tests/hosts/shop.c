// A small service for the report's tests. It dumps after each of its rounds:
//   load_catalogue   4 MiB, from the start, through the wrapper xmalloc
//   remember_order   256 KiB more in each round, three quarters of it for the tenant "north"
//   fill_basket      1 MiB that is replaced in each round
//   warm_up          2 MiB that goes in the second round
// With an argument, it also allocates under a function and a label that look like markup.
#include "heaptally.h"
#include "host.h"

enum { ROUNDS = 8, ITEM_BYTES = 1024, BASKET_ITEMS = 1024, WARM_ITEMS = 2048 };

static void *basket[BASKET_ITEMS], *warm[WARM_ITEMS];

NAMED static void *xmalloc(size_t size) {
    return keep(malloc(size));
}

NAMED static void load_catalogue(void) {
    for (int item = 0; item < 4096; item++)
        xmalloc(ITEM_BYTES);
}

NAMED static void warm_up(void) {
    for (int item = 0; item < WARM_ITEMS; item++)
        warm[item] = keep(malloc(ITEM_BYTES));
}

NAMED static void remember_order(const char *tenant, int items) {
    HEAPTALLY_LABEL_SCOPE("tenant", tenant);
    for (int item = 0; item < items; item++)
        keep(malloc(ITEM_BYTES));
}

NAMED static void fill_basket(void) {
    for (int item = 0; item < BASKET_ITEMS; item++) {
        free(basket[item]);
        basket[item] = keep(malloc(ITEM_BYTES));
    }
}

NAMED static void serve(void) {
    remember_order("north", 192);
    remember_order("south", 64);
    fill_basket();
}

static void markup(const char *label) __asm__("\"</script><img src=x onerror=alert(1)>&amp;[\"");
NAMED static void markup(const char *label) {
    HEAPTALLY_LABEL_SCOPE(label, label);
    keep(malloc(64 << 20));
}

int main(int argc, char **argv) {
    if (argc > 1)
        markup(argv[1]);
    load_catalogue();
    warm_up();
    for (int round = 1; round <= ROUNDS; round++) {
        for (int item = 0; round == 2 && item < WARM_ITEMS; item++)
            free(warm[item]);
        serve();
        CHECK(heaptally_dump(NULL) == 0);
    }
}
