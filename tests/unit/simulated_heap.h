// Simulates what a sampler would record of programs whose truth is known.
//
// A process lives from time 0 to 1, which stands for one hour. Only picked objects are made:
// picking thins a stream of allocations into a Poisson stream, whatever its rhythm was.
#pragma once

#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/profile.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define HOUR_NS (3600.0 * NS_PER_SECOND)
#define SIMULATED_RATE (512.0 * KIB)
#define SMALL_OBJECT 256.0
#define NEVER 2.0
#define STACKS 8

struct object {
    double born, freed, size, weight;
    int stack;
};

// One row of one process.
struct simulation {
    uint64_t seed;
    double samples;  // how many the program should have live at the end
    double start_up; // when it begins to serve
    double dumps[16];
    int dump_count;
    int stack;                 // of the objects being added
    double fine_from, fine_to; // a spell at a rate 16 times finer
    double unseen_per_life;    // bytes allocated and freed between dumps
    double unseen_size;
    ARRAY(struct object) objects;
};

static double uniform(struct simulation *sim, double low, double high) {
    return low + (high - low) * ((double)(test_random(&sim->seed) >> 11) + 0.5) * 0x1p-53;
}

static double log_uniform(struct simulation *sim, double low, double high) {
    return exp(uniform(sim, log(low), log(high)));
}

static double exponential(struct simulation *sim, double mean) {
    return -mean * log(uniform(sim, 0, 1));
}

static void add_object(struct simulation *sim, double born, double freed, double size,
                       double rate) {
    struct object *object = ARRAY_EXTEND(sim->objects, 1);
    assert_non_null(object);
    *object = (struct object){born, freed, size, size / -expm1(-size / rate), sim->stack};
}

static void add_small(struct simulation *sim, double born, double freed) {
    add_object(sim, born, freed, SMALL_OBJECT, SIMULATED_RATE);
}

// An object that is large enough for its fate to be simulated by itself.
static void add_large(struct simulation *sim, double born, double freed, double size) {
    if (uniform(sim, 0, 1) < -expm1(-size / SIMULATED_RATE))
        add_object(sim, born, freed, size, SIMULATED_RATE);
}

typedef double lifetime_law(struct simulation *sim, double mean);

static double fixed(__attribute__((unused)) struct simulation *sim, double lifetime) {
    return lifetime;
}

// Small objects born evenly from `from` to `to`, about `count` of them at the usual rate.
static void add_stream(struct simulation *sim, double from, double to, double count,
                       lifetime_law *law, double lifetime) {
    for (double at = from;;) {
        bool fine = at >= sim->fine_from && at < sim->fine_to;
        double edge = fine ? sim->fine_to : at < sim->fine_from ? sim->fine_from : INFINITY;
        at += exponential(sim, (to - from) / count / (fine ? 16 : 1));
        if (at >= edge && edge < to)
            at = edge; // the stream has no memory, so it may start afresh at the new rate
        else if (at >= to)
            return;
        else
            add_object(sim, at, at + law(sim, lifetime), SMALL_OBJECT,
                       SIMULATED_RATE / (fine ? 16 : 1));
    }
}

static struct profile_span numeric_labels(struct profile *profile, const struct object *object) {
    struct profile_label labels[] = {
        {.key = profile_intern(profile, LABEL_BYTES), .number = llround(object->size)},
        {.key = profile_intern(profile, LABEL_BORN), .number = llround(object->born * HOUR_NS)},
    };
    return profile_add_labels(profile, labels, COUNT_OF(labels));
}

// The dump at `now`. Without `run` it is as another tool would write it: one sample for each stack.
static struct profile *simulated_dump(const struct simulation *sim, double now, const char *run) {
    struct profile *profile = profile_new();
    static const char *const TYPES[] = {"alloc_objects", "alloc_space", "inuse_objects",
                                        "inuse_space"};
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        profile_add_type(profile, TYPES[type], type % 2 ? "bytes" : "count");
    profile->period = SIMULATED_RATE;
    profile->time_ns = llround((1000 + now) * HOUR_NS);
    if (run) {
        profile_add_fact(profile, FACT_RUN, "%s", run);
        profile_add_fact(profile, FACT_UPTIME, "%lld", llround(now * HOUR_NS));
    }
    struct profile_span stacks[STACKS];
    for (int stack = 0; stack < STACKS; stack++) {
        struct profile_location location = {.address = 4096 + stack, .mapping = PROFILE_NONE};
        stacks[stack] =
            profile_add_frames(profile, (uint32_t[]){profile_add_location(profile, location)}, 1);
    }
    struct profile_value totals[STACKS][HEAP_TYPE_COUNT] = {0};
    if (sim->unseen_per_life > 0) {
        totals[0][HEAP_ALLOC_SPACE].amount = llround(sim->unseen_per_life * now);
        totals[0][HEAP_ALLOC_OBJECTS].amount =
            llround(sim->unseen_per_life * now / sim->unseen_size);
    }
    ARRAY_EACH (object, sim->objects) {
        if (object->born > now)
            continue;
        struct profile_value own[HEAP_TYPE_COUNT] = {0}, *total = totals[object->stack];
        struct profile_value *live = run ? own : total;
        total[HEAP_ALLOC_SPACE].amount += llround(object->weight);
        total[HEAP_ALLOC_OBJECTS].amount += llround(object->weight / object->size);
        if (object->freed <= now)
            continue;
        live[HEAP_INUSE_SPACE].amount += llround(object->weight);
        live[HEAP_INUSE_OBJECTS].amount += llround(object->weight / object->size);
        if (run)
            profile_add_sample(
                profile,
                (struct profile_sample){stacks[object->stack], numeric_labels(profile, object)},
                own);
    }
    for (int stack = 0; stack < STACKS; stack++)
        profile_add_sample(profile, (struct profile_sample){.frames = stacks[stack]},
                           totals[stack]);
    assert_false(profile->out_of_memory);
    return profile;
}
