// Records every allocation of one suspect step, and samples the rest as usual.
#include <heaptally.h>

#include <stdlib.h>

void *volatile latest_rule;

__attribute__((noinline)) static void reload_rules(void) {
    for (int rule = 0; rule < 300; rule++)
        latest_rule = malloc(40);
}

int main(void) {
    size_t usual = heaptally_rate();
    heaptally_set_rate(1);
    reload_rules();
    heaptally_set_rate(usual);
    return heaptally_dump("closer.pb.gz");
}
