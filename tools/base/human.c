#include "tools/base/human.h"

#include "dump/base/units.h"
#include "dump/profile/array.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct step {
    const char *name;
    double size;
};

// Three significant digits, in the largest unit that the amount reaches once it is rounded.
static struct human in_steps(double amount, const struct step *steps, size_t count) {
    size_t at = 0;
    while (at + 1 < count && fabs(amount) >= steps[at + 1].size * 0.9995)
        at++;
    double scaled = amount / steps[at].size, size = fabs(scaled);
    int decimals = at == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    struct human human;
    snprintf(human.text, sizeof human.text, "%.*f %s", decimals, size < 0.5 ? 0 : scaled,
             steps[at].name);
    return human;
}

struct human human_bytes(double bytes) {
    static const struct step STEPS[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                        {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50}};
    return in_steps(bytes, STEPS, COUNT_OF(STEPS));
}

struct human human_duration(double ns) {
    static const struct step STEPS[] = {{"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                                        {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    return in_steps(ns, STEPS, COUNT_OF(STEPS));
}

struct human human_count(double count) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.0f", fabs(count));
    struct human human = {0};
    char *end = stpcpy(human.text, count < -0.5 ? "-" : "");
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return human;
}

struct human human_time(int64_t time_ns) {
    time_t seconds = time_ns / (int64_t)NS_PER_SECOND;
    struct human human;
    strftime(human.text, sizeof human.text, "%F %T UTC", gmtime_r(&seconds, &(struct tm){0}));
    return human;
}

struct human human_share(double part, double whole) {
    struct human human = {"-"};
    if (whole != 0)
        snprintf(human.text, sizeof human.text, "%.1f%%", 100 * part / whole);
    return human;
}

struct human human_amount(double amount, const char *unit) {
    if (strcmp(unit, "bytes") == 0)
        return human_bytes(amount);
    if (strcmp(unit, "nanoseconds") == 0)
        return human_duration(amount);
    return human_count(amount);
}

struct human human_change(double amount, const char *unit) {
    struct human human;
    snprintf(human.text, sizeof human.text, "%s%.46s", amount > 0.5 ? "+" : "",
             human_amount(amount, unit).text);
    return human;
}
