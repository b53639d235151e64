// Built with tools/analysis/estimate.c into WebAssembly, which tools/web/statistics.js calls.
// A reader can ask for the interval of any set of stacks between any two dumps. Those are far too
// many to work out beforehand, so the page carries the command's own code for them.
#include "tools/analysis/estimate.h"

#ifdef __wasm__
#define EXPORTED(name) __attribute__((export_name(name)))
#else
#define EXPORTED(name) // linters read this file as native code
#endif

// An estimate in doubles alone, as the first seven numbers of a tally in tools/web/tally.js.
struct tally {
    double amount;
    struct noise gains, losses;
};

static struct {
    struct tally given, earlier;
    struct interval interval;
} exchange;

static struct estimate estimate_in(const struct tally *tally) {
    return (struct estimate){(int64_t)tally->amount, tally->gains, tally->losses};
}

EXPORTED("exchange") void *exchange_address(void) {
    return &exchange;
}

EXPORTED("interval") void find_interval(bool is_bytes, double rate) {
    struct estimate given = estimate_in(&exchange.given);
    struct measure measure = {.is_bytes = is_bytes, .has_intervals = true, .rate = rate};
    exchange.interval = estimate_interval(&given, &measure);
}

EXPORTED("changeInterval")
void find_change_interval(bool is_bytes, double rate_before, double rate_after, double z) {
    struct estimate given = estimate_in(&exchange.given);
    struct measure before = {.is_bytes = is_bytes, .has_intervals = true, .rate = rate_before};
    struct measure after = {.is_bytes = is_bytes, .has_intervals = true, .rate = rate_after};
    exchange.interval = change_interval(&given, &before, &after, z);
}

// Replaces `given` with its increase over `earlier`.
EXPORTED("increase") void find_increase(void) {
    struct estimate earlier = estimate_in(&exchange.earlier), later = estimate_in(&exchange.given);
    struct estimate increase = estimate_increase(&earlier, &later);
    exchange.given = (struct tally){(double)increase.amount, increase.gains, increase.losses};
}

EXPORTED("z95") double z_95(void) {
    return Z_95;
}

EXPORTED("significanceZ") double find_significance_z(size_t rows) {
    return significance_z(rows);
}
