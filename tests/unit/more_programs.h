// More kinds of program than simulated_programs.h has, and harder ones. test_leak_rates.c holds the
// rules for leaks to their figures on these, so they cannot show how the rules do on anything new.
#pragma once

#include "tests/unit/simulated_heap.h"

#define STEPS 200 // a program that needs a clock is run in this many steps

static double normal(struct simulation *sim) {
    return sqrt(exponential(sim, 2)) * cos(uniform(sim, 0, 2 * M_PI));
}

static double lognormal(struct simulation *sim, double mean) {
    return mean * exp(normal(sim) - 0.5);
}

static double pareto(struct simulation *sim, double least) {
    return least * pow(uniform(sim, 0, 1), -1 / 1.5);
}

// A time after start-up, from 0 to 1 along the rest of the life.
static double serving(const struct simulation *sim, double at) {
    return sim->start_up + (1 - sim->start_up) * at;
}

// Calls `at` for the birth of each of about `samples` small objects that are never freed.
static void leak_when(struct simulation *sim, double (*at)(struct simulation *, double),
                      double parameter) {
    for (double left = sim->samples; (left -= exponential(sim, 1)) > 0;)
        add_small(sim, serving(sim, at(sim, parameter)), NEVER);
}

static double by_power(struct simulation *sim, double power) {
    return pow(uniform(sim, 0, 1), 1 / power);
}

// Programs that leak.

static void traffic_keeps_rising(struct simulation *sim) {
    leak_when(sim, by_power, uniform(sim, 1.3, 2.5));
}

static void traffic_tails_off(struct simulation *sim) {
    leak_when(sim, by_power, uniform(sim, 0.6, 0.9));
}

static void office_hours(struct simulation *sim) {
    double days = uniform(sim, 3, 14), phase = uniform(sim, 0, 1);
    for (double left = 3 * sim->samples; (left -= exponential(sim, 1)) > 0;) {
        double at = uniform(sim, 0, 1);
        if (fmod(at * days + phase, 1) < 1.0 / 3)
            add_small(sim, at, NEVER);
    }
}

// Each of a few incidents, at random times, loses a different amount.
static void error_storms(struct simulation *sim) {
    int storms = (int)uniform(sim, 6, 25);
    for (int i = 0; i < storms; i++) {
        double at = serving(sim, uniform(sim, 0, 0.995));
        add_stream(sim, at, at + 0.004, lognormal(sim, sim->samples / storms), fixed, NEVER);
    }
}

static void reload_keeps_old_copy(struct simulation *sim) {
    double period = 1 / uniform(sim, 4, 12);
    for (int i = 0; i * period < 1; i++)
        add_stream(sim, i * period, i * period + 0.002, sim->samples * period, fixed, NEVER);
}

static void large_images_are_lost(struct simulation *sim) {
    for (double left = sim->samples; (left -= exponential(sim, 1)) > 0;)
        add_large(sim, serving(sim, uniform(sim, 0, 1)), NEVER, lognormal(sim, 8 * MIB));
}

static void add_sessions(struct simulation *sim, double lost_share, double lifetime) {
    for (double left = sim->samples / lost_share; (left -= exponential(sim, 1)) > 0;) {
        double at = serving(sim, uniform(sim, 0, 1));
        add_small(sim, at, uniform(sim, 0, 1) < lost_share ? NEVER : at + lognormal(sim, lifetime));
    }
}

static void some_sessions_never_close(struct simulation *sim) {
    double lost_share = log_uniform(sim, 0.03, 0.3);
    add_sessions(sim, lost_share, log_uniform(sim, 0.002, 0.03));
}

static void most_sessions_never_close(struct simulation *sim) {
    double lost_share = uniform(sim, 0.4, 0.9);
    add_sessions(sim, lost_share, log_uniform(sim, 0.002, 0.03));
}

static void index_gains_after_loading(struct simulation *sim) {
    add_stream(sim, 0, sim->start_up, sim->samples * log_uniform(sim, 0.3, 3), fixed, NEVER);
    leak_when(sim, by_power, 1);
}

static void pace_jumps_at_a_release(struct simulation *sim) {
    double at = uniform(sim, 0.2, 0.8), factor = log_uniform(sim, 2, 8);
    double pace = sim->samples / (at + factor * (1 - at));
    add_stream(sim, 0, at, pace * at, fixed, NEVER);
    add_stream(sim, at, 1, pace * factor * (1 - at), fixed, NEVER);
}

// Small nodes, and an array of buckets that doubles as they come.
static void hash_table_only_grows(struct simulation *sim) {
    leak_when(sim, by_power, 1);
    double last = uniform(sim, 0.5, 1);
    for (int i = 0; i < 8; i++)
        add_large(sim, ldexp(last, -i), ldexp(last, 1 - i),
                  ldexp(last, -i) * sim->samples * SIMULATED_RATE / 4);
}

// A sweep frees all but a share of what came since the sweep before.
static void sweeps_miss_some(struct simulation *sim) {
    double period = log_uniform(sim, 0.01, 0.08), missed = uniform(sim, 0.05, 0.4);
    for (double left = sim->samples / missed; (left -= exponential(sim, 1)) > 0;) {
        double at = uniform(sim, 0, 1);
        add_small(sim, at, uniform(sim, 0, 1) < missed ? NEVER : ceil(at / period) * period);
    }
}

static void consumer_falls_behind(struct simulation *sim) {
    double served = uniform(sim, 0.2, 0.9);
    for (double left = sim->samples / (1 - served); (left -= exponential(sim, 1)) > 0;) {
        double at = uniform(sim, 0, 1);
        add_small(sim, at, at / served);
    }
}

// Each tenant's log grows by half when it is full, and tenants write at different paces.
static void logs_of_tenants(struct simulation *sim) {
    int tenants = (int)log_uniform(sim, 2, 40);
    for (int tenant = 0; tenant < tenants; tenant++) {
        double pace = lognormal(sim, sim->samples * SIMULATED_RATE / tenants);
        double size = uniform(sim, 2000, 3000), born = 0;
        while (born < 1) {
            add_large(sim, born, size / pace, size);
            born = size / pace;
            size *= 1.5;
        }
    }
}

// Programs that do not.

// Popular keys are never evicted, so the oldest entries are as old as the process.
static void cache_of_skewed_keys(struct simulation *sim) {
    double idle_limit = log_uniform(sim, 0.01, 0.05);
    for (int key = 1; key < 12 * sim->samples; key++) {
        // The requests for this key in one limit. An entry lasts until a gap is longer than that.
        double requests = fmin(30, sim->samples / 4 / key), at = sim->start_up;
        while ((at += exponential(sim, idle_limit / requests)) < 1) {
            double born = at, extra = idle_limit * (expm1(requests) / requests - 1);
            at += idle_limit + exponential(sim, extra);
            add_small(sim, born, at);
        }
    }
}

static void sessions_of_lognormal_length(struct simulation *sim) {
    double mean = log_uniform(sim, 0.01, 0.08);
    add_stream(sim, sim->start_up, 1, sim->samples / mean, lognormal, mean);
}

static void connections_with_heavy_tail(struct simulation *sim) {
    double least = log_uniform(sim, 0.003, 0.02);
    add_stream(sim, sim->start_up, 1, sim->samples / (3 * least), pareto, least);
}

static void entries_with_two_expiries(struct simulation *sim) {
    double longer = uniform(sim, 0.1, 0.3);
    add_stream(sim, sim->start_up, 1, sim->samples / 2 / longer, fixed, longer);
    add_stream(sim, sim->start_up, 1, sim->samples / 2 / 0.02, fixed, 0.02);
}

// Each key is kept from its first use, and all are equally likely.
static void memo_of_few_keys(struct simulation *sim) {
    double wait = log_uniform(sim, 0.02, 0.15);
    for (double left = sim->samples; (left -= exponential(sim, 1)) > 0;)
        add_small(sim, sim->start_up + exponential(sim, wait), NEVER);
}

static void modules_load_lazily(struct simulation *sim) {
    int modules = (int)uniform(sim, 3, 20);
    for (int i = 0; i < modules; i++) {
        double at = log_uniform(sim, 0.001, 1);
        add_stream(sim, at, at + 1e-4, lognormal(sim, sim->samples / modules), fixed, NEVER);
    }
}

// The new index is built beside the old one, which is then dropped.
static void index_is_rebuilt(struct simulation *sim) {
    double period = uniform(sim, 0.08, 0.35), building = period * uniform(sim, 0.1, 0.6);
    for (int i = 0; i * period < 1; i++)
        for (double left = sim->samples; (left -= exponential(sim, 1)) > 0;)
            add_small(sim, i * period + uniform(sim, 0, building), (i + 1) * period + building);
}

static void cache_drops_half_when_full(struct simulation *sim) {
    double period = uniform(sim, 0.03, 0.15);
    for (double left = sim->samples / 2 / period; (left -= exponential(sim, 1)) > 0;) {
        double at = uniform(sim, 0, 1), survived = floor(exponential(sim, 1 / M_LN2));
        add_small(sim, at, (ceil(at / period) + survived) * period);
    }
}

// A job of random length gathers its input, and frees it all when it ends.
static void jobs_of_random_length(struct simulation *sim) {
    double mean = uniform(sim, 0.03, 0.15), start = 0;
    while (start < 1) {
        double end = start + mean * uniform(sim, 0.3, 1.7);
        for (double at = start; (at += exponential(sim, mean / sim->samples)) < end;)
            add_small(sim, at, end);
        start = end + exponential(sim, mean / 2);
    }
}

// The depth of the queue wanders about its mean.
static void queue_keeps_up(struct simulation *sim) {
    double mean_wait = uniform(sim, 0.01, 0.04), swing = 0;
    for (int step = 0; step < STEPS; step++) {
        swing = 0.95 * swing + 0.15 * normal(sim);
        add_stream(sim, (double)step / STEPS, (step + 1.0) / STEPS,
                   sim->samples / mean_wait / STEPS, fixed, mean_wait * exp(swing));
    }
}

static void work_follows_rising_traffic(struct simulation *sim) {
    double lifetime = uniform(sim, 0.01, 0.03), growth = uniform(sim, 0.5, 3);
    for (int step = 0; step < STEPS; step++)
        add_stream(sim, (double)step / STEPS, (step + 1.0) / STEPS,
                   sim->samples / lifetime / STEPS * (1 + growth * step / STEPS) / (1 + growth),
                   exponential, lifetime);
}

// Each connection's buffer doubles as a message comes in, and is freed with the connection.
static void buffers_of_connections(struct simulation *sim) {
    int count = (int)log_uniform(sim, 3, 30);
    double mean = uniform(sim, 0.03, 0.1), largest = 2 * sim->samples * SIMULATED_RATE / count;
    for (int i = 0; i < count; i++) {
        double start = 0;
        while (start < 1) {
            double length = mean * uniform(sim, 0.5, 1.5);
            for (int half = 0; half < 5; half++)
                add_large(sim, start + ldexp(length, -half - 1), start + ldexp(length, -half),
                          ldexp(largest, -half));
            start += length;
        }
    }
}

static void write_buffer_is_flushed(struct simulation *sim) {
    enum { APPENDS = 30 };
    double period = uniform(sim, 0.05, 0.4), step = period / APPENDS;
    double start = -uniform(sim, 0, period);
    for (int i = 0; start + i * step < 1; i++)
        add_large(sim, fmax(0, start + i * step), start + (i + 1) * step,
                  (i % APPENDS + 1) * sim->samples * SIMULATED_RATE / APPENDS);
}

static void cache_is_enlarged_once(struct simulation *sim) {
    double at = uniform(sim, 0.2, 0.9), lifetime = uniform(sim, 0.01, 0.04);
    add_stream(sim, 0, at, sim->samples / 2 / lifetime * at, fixed, lifetime);
    add_stream(sim, at, 1, sim->samples / 2 / lifetime * (1 - at), fixed, 2 * lifetime);
}
