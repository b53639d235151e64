// Built with tools/analysis/stats/estimate.c into WebAssembly, which tools/web/statistics.js calls.
// A reader can ask for the interval of any set of stacks between any two dumps. Those are far too
// many to work out beforehand, so the page carries the command's own code for them.
#include "tools/analysis/stats/estimate.h"

#ifdef __wasm__
#define EXPORTED(name) __attribute__((export_name(name)))
#else
#define EXPORTED(name) // linters read this file as native code
#endif

// As in tools/web/tally.js.
struct tally {
    double change;
    struct noise gains, losses;
    double before;
};

static struct {
    struct tally tally;
    struct interval interval;
} exchange;

static struct estimate change_of(const struct tally *tally) {
    return (struct estimate){(int64_t)tally->change, tally->gains, tally->losses};
}

// For a cumulative type in one run, a tally holds the noise of each dump's whole total.
static struct estimate increase_of(const struct tally *tally) {
    struct estimate earlier = {(int64_t)tally->before, .gains = tally->losses};
    struct estimate later = {(int64_t)(tally->before + tally->change), .gains = tally->gains};
    return estimate_increase(&earlier, &later);
}

static struct measure measure_at(double rate, bool is_bytes) {
    return (struct measure){.is_bytes = is_bytes, .has_intervals = true, .rate = rate};
}

EXPORTED("exchange") void *exchange_address(void) {
    return &exchange;
}

EXPORTED("interval") void find_interval(bool is_bytes, double rate) {
    struct estimate amount = change_of(&exchange.tally);
    struct measure measure = measure_at(rate, is_bytes);
    exchange.interval = estimate_interval(&amount, &measure);
}

EXPORTED("changeInterval")
void find_change_interval(bool is_bytes, double rate, double base_rate, bool is_increase,
                          double z) {
    struct estimate change = (is_increase ? increase_of : change_of)(&exchange.tally);
    struct measure before = measure_at(base_rate, is_bytes), after = measure_at(rate, is_bytes);
    exchange.interval = change_interval(&change, &before, &after, z);
}

EXPORTED("z95") double z_95(void) {
    return Z_95;
}

EXPORTED("significanceZ") double find_significance_z(size_t rows) {
    return significance_z(rows);
}
