// Drives the ledger's writer with made-up allocations. Stack N is the frames of N's digits in
// base 16, so a reader can tell the number from the stack.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/self/own_ledger.h"
#include "sampler/heap/heap.h"
#include "sampler/ledger/frames.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

enum { RIG_DEPTH = 3, RIG_FRAME_STEP = 3000 }; // so that some frame numbers take two units

static const struct death RIG_DEATH = {.time_ns = NS_PER_SECOND};

static inline void rig_start(uint64_t cap_bytes) {
    assert_true(ledger_create(cap_bytes) && heap_init());
    for (int i = 0; i < 16 * RIG_FRAME_STEP; i++)
        assert_int_equal(frames_add_native(0, 0), LEDGER_FIRST_FRAME + i);
}

// Label 0 is none. The others are of several lengths, so that some take more than one record.
static inline void rig_add(struct lane_choice *lane, uintptr_t address, uint64_t size,
                           unsigned stack, unsigned label, struct ledger_sample *replaced) {
    uint16_t units[STACK_UNITS(RIG_DEPTH)], *next = units;
    for (int digit = 0; digit < RIG_DEPTH; digit++)
        next =
            stack_put_frame(next, LEDGER_FIRST_FRAME + (stack >> 4 * digit & 15) * RIG_FRAME_STEP);
    char text[256] = "id";
    int length = snprintf(text + 3, sizeof text - 3, "%0*u", (int)(label % 3) * 100, label);
    struct allocation allocation = {
        .address = address,
        .size = size,
        .weight = {.bytes = 2 * size, .objects = 2},
        .origin.stack = stack_finish(units, next),
        .origin.labels = {text, label ? (size_t)length + 5 : 0},
    };
    heap_add(lane, &allocation, replaced, RIG_DEATH);
}

static inline unsigned rig_stack_of(const struct snapshot *snapshot,
                                    const struct snapshot_site *site) {
    unsigned stack = 0;
    for (unsigned digit = 0; digit < site->frames.count; digit++)
        stack |= snapshot->stack_frames.items[site->frames.first + digit] / RIG_FRAME_STEP
                 << 4 * digit;
    return stack;
}

static inline unsigned rig_label_of(const struct snapshot *snapshot,
                                    const struct snapshot_site *site) {
    const char *list = snapshot->text.items + site->labels;
    return *list ? (unsigned)strtoul(list + 3, NULL, 10) : 0;
}
