// The little of <math.h> that a dump uses. sqrt is in arch.S.
#include <math.h>
#include <stdint.h>

#define ALWAYS_WHOLE 0x1p52 // from here on a double has no fraction

double floor(double x) {
    if (!(x > -ALWAYS_WHOLE && x < ALWAYS_WHOLE))
        return x;
    double whole = (double)(int64_t)x;
    return whole > x ? whole - 1 : whole;
}

double fmin(double a, double b) {
    return a < b || isnan(b) ? a : b;
}

double fmax(double a, double b) {
    return a > b || isnan(b) ? a : b;
}
