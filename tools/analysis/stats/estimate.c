// The noise in a sum is treated as a Poisson count of equal steps with the same variance. Limits
// for that count are lopsided, as they must be: three picks can stand for one, or for nine.
#include "tools/analysis/stats/estimate.h"

#include <math.h>

// Exact Poisson limits are too wide on average, and mid-point ones too narrow for a few picks.
// Between these counts the first give way to the second.
#define FEW_PICKS 10.0
#define MANY_PICKS 25.0

// Large objects are nearly always picked, so their error is the rare one that was missed. Above
// this chance of that, the upper limit makes room for this much of one more.
#define MISS_CHANCE 0.01
#define MISS_ALLOWANCE 0.7

// Under the promised 1 in 20, so that the promise also holds in any few hundred trials.
#define FALSE_ALARM_CHANCE 0.02
#define Z_POWER 0.8416 // passed 4 times in 5

// Files keep six digits of a variance, so a smaller share of one is lost in the rounding.
#define VARIANCE_RESOLUTION 1e-4

struct estimate estimate_of(const struct measure *measure, size_t sample) {
    struct profile_value value = profile_values(measure->profile, sample)[measure->type];
    struct estimate estimate = {.amount = value.amount};
    if (value.amount == 0 || value.variance == 0)
        return estimate;
    // One draw has the variance w * (w - s), so the variance over the amount is w - s.
    double step = value.variance / fabs((double)value.amount);
    double size = measure->is_bytes ? mean_object_size(measure, sample) : 1;
    *(value.amount > 0 ? &estimate.gains : &estimate.losses) =
        (struct noise){value.variance, value.variance * step, value.variance * size};
    return estimate;
}

struct estimate estimate_total(const struct measure *measure) {
    struct estimate total = {0};
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate part = estimate_of(measure, sample);
        estimate_add(&total, &part);
    }
    return total;
}

static void add_noise(struct noise *sum, const struct noise *part) {
    sum->variance += part->variance;
    sum->weighted_step += part->weighted_step;
    sum->weighted_size += part->weighted_size;
}

void estimate_add(struct estimate *sum, const struct estimate *part) {
    sum->amount += part->amount;
    add_noise(&sum->gains, &part->gains);
    add_noise(&sum->losses, &part->losses);
}

void estimate_subtract(struct estimate *sum, const struct estimate *part) {
    sum->amount -= part->amount;
    add_noise(&sum->gains, &part->losses);
    add_noise(&sum->losses, &part->gains);
}

struct estimate estimate_increase(const struct estimate *earlier, const struct estimate *later) {
    struct estimate increase = {.amount = later->amount - earlier->amount};
    const struct estimate *larger = increase.amount > 0 ? later : earlier;
    const struct noise *whole = &larger->gains;
    if (increase.amount == 0 || whole->variance == 0)
        return increase;
    double share = fabs(later->gains.variance - earlier->gains.variance) / whole->variance;
    if (share < VARIANCE_RESOLUTION)
        share = fmin(VARIANCE_RESOLUTION, fabs((double)increase.amount / (double)larger->amount));
    *(increase.amount > 0 ? &increase.gains : &increase.losses) = (struct noise){
        share * whole->variance, share * whole->weighted_step, share * whole->weighted_size};
    return increase;
}

// The Wilson-Hilferty approximation. Poisson limits are quantiles of gamma distributions.
static double gamma_quantile(double shape, double z) {
    if (shape <= 0)
        return 0;
    double root = 1 - 1 / (9 * shape) + z / (3 * sqrt(shape));
    return root > 0 ? shape * root * root * root : 0;
}

double poisson_margin(double variance, double step, double z) {
    double count = step > 0 ? variance / (step * step) : 0;
    return step * (gamma_quantile(count + 1, z) - count);
}

// What one more pick like those that were seen would add.
static double typical_step(const struct noise *noise) {
    return noise->weighted_step > 0 ? noise->weighted_step / noise->variance : 0;
}

// What one pick would add for memory that left no sample at all.
static double unseen_step(const struct noise *noise, const struct measure *measure) {
    double step = steps_by_rate(measure) ? measure->rate : measure->rate > 0;
    return fmax(step, typical_step(noise));
}

// The same for one side of a change. How many objects a pick stands for depends on their size, and
// a side that was not sampled says nothing of that. So the other side's picks count too, scaled to
// this side's rate. If the other side is exact it has none, and the objects may be single bytes.
static double unseen_step_beside(const struct noise *noise, const struct measure *measure,
                                 const struct noise *other, const struct measure *other_measure) {
    double step = unseen_step(noise, measure);
    if (steps_by_rate(measure) || !other_measure)
        return step;
    if (other_measure->rate == 0)
        return noise->variance > 0 ? step : fmax(step, measure->rate);
    return fmax(step, typical_step(other) * measure->rate / other_measure->rate);
}

// The number of equal steps that would have this noise.
static double picks(const struct noise *noise, double step) {
    return step > 0 ? noise->variance / (step * step) : 0;
}

// 1 for exact limits, down to 0.5 for mid-point ones.
static double caution(double count) {
    return 1 - 0.5 * fmin(1, fmax(0, (count - FEW_PICKS) / (MANY_PICKS - FEW_PICKS)));
}

// How far below the estimate the truth may be.
static double margin_below(const struct noise *noise, double z, double care) {
    double step = typical_step(noise), count = picks(noise, step);
    // A row is shown only if it was picked, so its first pick proves no more than its own size.
    // That takes one whole pick off the count at 1, and fades out by 3.
    double shape = count + 1 - care - fmax(0, (3 - count) / 2);
    return step * fmax(0, count - gamma_quantile(shape, -z));
}

// How far above it the truth may be, if each pick that was missed would have added `step`.
static double margin_above(const struct noise *noise, double step, double z, double care) {
    double count = picks(noise, step);
    double margin = step * (gamma_quantile(count + care, z) - count);
    double size = noise->variance > 0 ? noise->weighted_size / noise->variance : 0;
    if (noise->variance > MISS_CHANCE * size * size)
        margin = fmax(margin, z * sqrt(noise->variance) + MISS_ALLOWANCE * size);
    return margin;
}

// hypot would make the command need glibc 2.35.
static double add_in_quadrature(double a, double b) {
    return sqrt(a * a + b * b);
}

// The margins of gains and of losses add as squares (the method of variance estimates recovery).
struct interval change_interval(const struct estimate *change, const struct measure *before,
                                const struct measure *after, double z) {
    if (!after->has_intervals || (before && !before->has_intervals))
        return (struct interval){NAN, NAN};
    const struct noise *gains = &change->gains, *losses = &change->losses;
    double gain_step = unseen_step_beside(gains, after, losses, before);
    double loss_step = before ? unseen_step_beside(losses, before, gains, after) : 0;
    double care = caution(picks(gains, gain_step) + picks(losses, loss_step));
    double below = margin_below(gains, z, care), above = margin_above(gains, gain_step, z, care);
    if (before) {
        below = add_in_quadrature(below, margin_above(losses, loss_step, z, care));
        above = add_in_quadrature(above, margin_below(losses, z, care));
    }
    return (struct interval){(double)change->amount - below, (double)change->amount + above};
}

struct interval estimate_interval(const struct estimate *estimate, const struct measure *measure) {
    // A profile of a time span holds what was freed as negative values.
    if (estimate->losses.variance > 0 || estimate->amount < 0)
        return change_interval(estimate, measure, measure, Z_95);
    struct interval interval = change_interval(estimate, NULL, measure, Z_95);
    if (interval.low < 0)
        interval.low = 0;
    return interval;
}

// Bonferroni's rule: each row gets an equal part of the chance of a false alarm.
double significance_z(size_t rows) {
    double chance = FALSE_ALARM_CHANCE / (double)(rows ? rows : 1), low = 0, high = 10;
    while (high - low > 1e-6) {
        double z = (low + high) / 2;
        *(erfc(z / M_SQRT2) > chance ? &low : &high) = z;
    }
    return high;
}

// Solves d = (z + Z_POWER) * sqrt(turnover + d * step): the change brings noise of its own.
double detectable_change(const struct estimate *change, const struct measure *measure, double z,
                         double rate_factor) {
    if (!measure->has_intervals)
        return NAN;
    double turnover = rate_factor * 2 * fmin(change->gains.variance, change->losses.variance);
    double step = rate_factor *
                  fmax(unseen_step(&change->gains, measure), unseen_step(&change->losses, measure));
    double squared = (z + Z_POWER) * (z + Z_POWER), half = squared * step / 2;
    return half + sqrt(half * half + squared * turnover);
}
