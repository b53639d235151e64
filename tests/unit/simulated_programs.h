// Kinds of program, each of which adds its objects to a simulation.
#pragma once

#include "tests/unit/simulated_heap.h"

// Programs that leak.

static void add_leak(struct simulation *sim, double from, double to) {
    for (int i = 0; i < (int)sim->samples; i++)
        add_small(sim, uniform(sim, from, to), NEVER);
}

// Objects in flight at each dump, too short-lived to meet the next.
static void add_in_flight(struct simulation *sim, double count, double swing) {
    for (int i = 0; i < sim->dump_count; i++)
        add_stream(sim, sim->dumps[i] - 1e-4, sim->dumps[i],
                   count * log_uniform(sim, 1 / swing, swing), fixed, 1e-4);
    sim->unseen_per_life = count * SIMULATED_RATE * 1e4;
    sim->unseen_size = SMALL_OBJECT;
}

static void plain_leak(struct simulation *sim) {
    add_leak(sim, sim->start_up, 1);
}

static void leak_amid_churn(struct simulation *sim) {
    plain_leak(sim);
    add_in_flight(sim, log_uniform(sim, 1, 200), 1);
}

static void leak_in_bursts(struct simulation *sim) {
    int bursts = (int)uniform(sim, 10, 30);
    double phase = uniform(sim, 0, 1);
    for (int i = 0; i < (int)sim->samples; i++)
        add_small(sim, (floor(uniform(sim, 0, bursts)) + phase) / bursts, NEVER);
}

static void leak_under_changing_load(struct simulation *sim) {
    double turns = uniform(sim, 2, 10), phase = uniform(sim, 0, 2 * M_PI);
    while (sim->objects.count < (size_t)sim->samples) {
        double at = uniform(sim, sim->start_up, 1);
        if (uniform(sim, 0, 1.6) < 1 + 0.6 * sin(2 * M_PI * turns * at + phase))
            add_small(sim, at, NEVER);
    }
}

static void late_leak(struct simulation *sim) {
    add_leak(sim, uniform(sim, 0.25, 0.7), 1);
}

static void leak_then_idle(struct simulation *sim) {
    add_leak(sim, sim->start_up / 2, uniform(sim, 0.6, 1));
}

static void leak_on_many_stacks(struct simulation *sim) {
    plain_leak(sim);
    ARRAY_EACH (object, sim->objects)
        object->stack = (int)uniform(sim, 0, STACKS);
}

static void leak_with_rate_change(struct simulation *sim) {
    sim->fine_from = uniform(sim, 0, 1);
    sim->fine_to = sim->fine_from + uniform(sim, 0, 0.2);
    add_stream(sim, sim->start_up, 1, sim->samples + 5, fixed, NEVER);
}

static void buffer_that_grows_by(struct simulation *sim, double factor, double step) {
    double final_size = (sim->samples + 20) * SIMULATED_RATE, size = log_uniform(sim, 1000, 2000);
    for (double born = 0; born <= 1; size = size * factor + step * final_size) {
        add_large(sim, born, size / final_size, size);
        born = size / final_size;
    }
}

static void creeping_buffer(struct simulation *sim) {
    buffer_that_grows_by(sim, 1, log_uniform(sim, 0.002, 0.05));
}

static void doubling_buffer(struct simulation *sim) {
    buffer_that_grows_by(sim, uniform(sim, 0, 1) < 0.5 ? 2 : 1.5, 0);
}

// Programs that do not.

static void table(struct simulation *sim) {
    add_stream(sim, 0, sim->start_up, sim->samples, fixed, NEVER);
}

static void table_loaded_later(struct simulation *sim) {
    double from = uniform(sim, 0, 0.9);
    add_stream(sim, from, from + uniform(sim, 0, 0.1), sim->samples, fixed, NEVER);
}

static void add_cache(struct simulation *sim, lifetime_law *law, double turnovers) {
    double lifetime = (1 - sim->start_up) / turnovers;
    add_stream(sim, sim->start_up, 1, sim->samples * turnovers, law, lifetime);
}

static void fifo_cache(struct simulation *sim) {
    add_cache(sim, fixed, 10);
}

static void random_cache(struct simulation *sim) {
    add_cache(sim, exponential, 10);
}

static void cache_then_idle(struct simulation *sim) {
    double end = uniform(sim, 0.1, 1);
    add_stream(sim, 0, end, sim->samples * 10, exponential, end / 10);
    ARRAY_EACH (object, sim->objects)
        object->freed = object->freed > end ? NEVER : object->freed;
}

static void cache_with_rate_change(struct simulation *sim) {
    sim->fine_from = uniform(sim, 0, 1);
    sim->fine_to = sim->fine_from + uniform(sim, 0, 0.2);
    random_cache(sim);
}

static void table_and_cache(struct simulation *sim) {
    table(sim);
    random_cache(sim);
}

static void caches_on_many_stacks(struct simulation *sim) {
    random_cache(sim);
    ARRAY_EACH (object, sim->objects)
        object->stack = (int)uniform(sim, 0, STACKS);
}

// It grows whenever demand, drawn 500 times, sets a record.
static void pool(struct simulation *sim) {
    double size = 0, spread = uniform(sim, 0.05, 0.3);
    for (int i = 0; i < 500; i++) {
        double demand = 1 + spread * sqrt(exponential(sim, 2)) * cos(uniform(sim, 0, 2 * M_PI));
        double at = sim->start_up + (1 - sim->start_up) * i / 500;
        if (demand > size)
            add_stream(sim, at, at + 1e-4, (demand - size) * sim->samples, fixed, NEVER);
        size = fmax(size, demand);
    }
}

static void churn(struct simulation *sim) {
    add_in_flight(sim, sim->samples, 1);
}

static void swinging_churn(struct simulation *sim) {
    add_in_flight(sim, sim->samples, 3);
}

static void batches(struct simulation *sim) {
    double period = uniform(sim, 0.01, 0.1);
    add_stream(sim, 0, 1, sim->samples / period, fixed, 0);
    ARRAY_EACH (object, sim->objects)
        object->freed = ceil(object->born / period) * period;
}

static void one_object_of_any_size(struct simulation *sim) {
    sim->unseen_size = sim->samples * SIMULATED_RATE;
    sim->unseen_per_life = 1000 * sim->unseen_size;
    for (int i = 0; i < sim->dump_count; i++)
        add_large(sim, sim->dumps[i] - 1e-3, sim->dumps[i] + 1e-3,
                  uniform(sim, 1, 2 * sim->unseen_size));
}

// It is reallocated whenever a request, of 500, is the largest yet.
static void scratch_buffer(struct simulation *sim) {
    double size = 0, born = 0;
    for (int i = 0; i < 500; i++) {
        double wanted = exponential(sim, sim->samples * SIMULATED_RATE);
        if (wanted <= size)
            continue;
        add_large(sim, born, i / 500.0, size);
        size = wanted;
        born = i / 500.0;
    }
    add_large(sim, born, NEVER, size);
}

// Full by a third of the way through, with entries that live that long or for ever.
static void slow_cache(struct simulation *sim) {
    if (uniform(sim, 0, 1) < 0.5)
        add_stream(sim, 0, 1, sim->samples * 3, fixed, 1.0 / 3);
    else
        add_stream(sim, 0, 1.0 / 3, sim->samples, fixed, NEVER);
}

// And one more that leaks.
static void leak_beside_cache(struct simulation *sim) {
    plain_leak(sim);
    sim->stack = 1;
    sim->samples = 300;
    random_cache(sim);
}

// Kinds that fooled earlier rules.

// Objects are kept until the end of each period, and then all but one in `kept_one_in` are freed.
static void add_teeth(struct simulation *sim, double period, double height, double kept_one_in) {
    size_t first = sim->objects.count;
    double phase = uniform(sim, 0, period);
    add_stream(sim, 0, 1, height / period, fixed, 0);
    for (struct object *object = sim->objects.items + first;
         sim->objects.count && object < sim->objects.items + sim->objects.count; object++)
        object->freed = uniform(sim, 0, kept_one_in) < 1
                            ? NEVER
                            : ceil((object->born + phase) / period) * period - phase;
}

static void slow_sawtooth(struct simulation *sim) {
    add_teeth(sim, uniform(sim, 0.1, 0.4), sim->samples, INFINITY);
}

static void sawtooth_on_table(struct simulation *sim) {
    table(sim);
    slow_sawtooth(sim);
}

static void cache_of_few_turnovers(struct simulation *sim) {
    add_cache(sim, exponential, uniform(sim, 3, 10));
}

// The load rises and falls two to five times in the life, and the sessions follow it.
static void sessions_under_tide(struct simulation *sim) {
    double turns = uniform(sim, 2, 5), phase = uniform(sim, 0, 2 * M_PI), lifetime = 0.03;
    for (double at = 0; (at += exponential(sim, lifetime / sim->samples / 1.6)) < 1;)
        if (uniform(sim, 0, 1.6) < 1 + 0.6 * sin(2 * M_PI * turns * at + phase))
            add_small(sim, at, at + exponential(sim, lifetime));
}

static void tiny_leak(struct simulation *sim) {
    add_stream(sim, 0, 1, log_uniform(sim, 1, 20), fixed, NEVER);
}

static void tiny_leak_amid_churn(struct simulation *sim) {
    tiny_leak(sim);
    add_stream(sim, 0, 1, 200, fixed, 1e-3);
}

static void batch_that_loses_a_seventh(struct simulation *sim) {
    double period = uniform(sim, 0.05, 0.15);
    add_teeth(sim, period, 7 * sim->samples * period, 7);
}

static void many_growing_buffers(struct simulation *sim) {
    enum { STEPS = 40 };
    int count = (int)log_uniform(sim, 10, 200);
    double step = 2 * sim->samples * SIMULATED_RATE / count / STEPS;
    for (int i = 0; i < count; i++)
        for (double born = exponential(sim, 1.0 / STEPS), size = step; born < 1; size += step) {
            double freed = born + exponential(sim, 1.0 / STEPS);
            add_large(sim, born, freed, size);
            born = freed;
        }
}

static void late_leak_amid_churn(struct simulation *sim) {
    add_leak(sim, uniform(sim, 0.5, 0.9), 1);
    add_in_flight(sim, log_uniform(sim, 1, 20), 1);
}
