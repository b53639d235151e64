// Random operations on the ledger, and on a model that is too simple to be wrong.
#include "sampler/heap/address_filter.h"
#include "sampler/heap/address_index.h"
#include "sampler/heap/peak.h"
#include "tests/unit/ledger_rig.h"

enum { SLOTS = 12000, STACKS = 300, STEPS = 300000, STEPS_BETWEEN_READS = 7500 };

static const void *const WATCHED = (void *)0x5000;

static struct model {
    struct object {
        uint64_t size; // 0 if the slot is free
        unsigned stack, label;
    } objects[SLOTS];
    uint64_t allocated[STACKS], live[STACKS], at_peak[STACKS];
    uint64_t total, peak;
} model;

// Neighbours, page-aligned ones, and ones that are far apart.
static uintptr_t address_of(size_t slot) {
    return 0x7f0000000000 + ((slot / 3 + 1) << (slot % 3 * 12 + 3)) + (slot % 3 << 40);
}

static void model_free(struct object *object) {
    model.live[object->stack] -= 2 * object->size;
    model.total -= 2 * object->size;
    object->size = 0;
}

static void model_mark_peak(void) {
    model.peak = model.total;
    memcpy(model.at_peak, model.live, sizeof model.live);
}

static void allocate(size_t slot, struct lane_choice *lane, struct ledger_sample *replaced,
                     uint64_t *seed) {
    struct object *object = &model.objects[slot];
    // The size gives the slot away, so each sample that is read can be traced.
    *object = (struct object){
        .size = (test_random(seed) % 50 + 1) * SLOTS + slot,
        .stack = test_random(seed) % STACKS,
        .label = test_random(seed) % 20 ? 0 : test_random(seed) % 100000,
    };
    rig_add(lane, address_of(slot), object->size, object->stack, object->label, replaced);
    model.allocated[object->stack] += 2 * object->size;
    model.live[object->stack] += 2 * object->size;
    if ((model.total += 2 * object->size) > model.peak)
        model_mark_peak();
}

static void take_step(size_t slot, bool is_growing, uint64_t *seed) {
    struct lane_choice lane = {.lane = test_random(seed) % LEDGER_LANES};
    struct object *object = &model.objects[slot];
    unsigned choice = test_random(seed) % 8;
    if (!object->size) {
        if (is_growing || choice == 0)
            allocate(slot, &lane, NULL, seed);
        else
            assert_null(heap_detach(&lane, address_of(slot)));
        return;
    }
    assert_true(filter_may_hold((void *)address_of(slot)));
    if (choice >= 3) {
        heap_remove(&lane, address_of(slot), RIG_DEATH);
        model_free(object);
        return;
    }
    struct ledger_sample *old = heap_detach(&lane, address_of(slot));
    assert_non_null(old);
    if (choice == 0) {
        heap_attach(&lane, old);
        return;
    }
    model_free(object);
    if (choice == 1)
        heap_end(old, RIG_DEATH);
    else
        allocate(slot, &lane, old, seed);
}

static void compare_with_model(void) {
    struct snapshot snapshot;
    struct ledger_source with_addresses = OWN_LEDGER;
    with_addresses.keeps_samples_apart = true;
    assert_int_equal(snapshot_read(&with_addresses, &snapshot), LEDGER_OK);
    uint64_t allocated[STACKS] = {0}, live[STACKS] = {0}, at_peak[STACKS] = {0};
    ARRAY_EACH (site, snapshot.sites) {
        allocated[rig_stack_of(&snapshot, site)] += site->alloc_bytes;
        live[rig_stack_of(&snapshot, site)] += site->live_bytes;
        at_peak[rig_stack_of(&snapshot, site)] += site->peak_bytes;
    }
    assert_memory_equal(allocated, model.allocated, sizeof allocated);
    assert_memory_equal(live, model.live, sizeof live);
    assert_memory_equal(at_peak, model.at_peak, sizeof at_peak);
    assert_int_equal(snapshot.header.peak_bytes, model.peak);
    assert_int_equal(ledger_live_bytes(&snapshot.header), model.total);
    ARRAY_EACH (sample, snapshot.samples) {
        const struct object *object = &model.objects[sample->size % SLOTS];
        assert_int_equal(sample->size, object->size);
        assert_int_equal(sample->address, address_of(sample->size % SLOTS));
        assert_int_equal(rig_stack_of(&snapshot, &snapshot.sites.items[sample->site]),
                         object->stack);
        assert_int_equal(rig_label_of(&snapshot, &snapshot.sites.items[sample->site]),
                         object->label);
    }
    snapshot_end(&snapshot);
}

TEST(the_ledger_agrees_with_the_model) {
    uint64_t seed = 1;
    rig_start(16 * MIB);
    assert_true(heap_watch(WATCHED));
    for (int step = 1; step <= STEPS; step++) {
        take_step(test_random(&seed) % SLOTS, step / 25000 % 2 == 0, &seed);
        if (step % 70000 == 0) {
            peak_reset(0);
            model_mark_peak();
        }
        if (step % STEPS_BETWEEN_READS == 0)
            compare_with_model();
    }
    assert_int_equal(ledger->flags, LEDGER_LABELS_FOLDED);
}

// It was set before the filter grew, and so has been carried over.
TEST(a_watch_is_reported_once) {
    assert_true(filter_may_hold(WATCHED));
    assert_true(heap_end_watch(WATCHED));
    assert_false(heap_end_watch(WATCHED));
}

TEST(a_text_frame_is_stored_once_and_read_back) {
    struct function_text embed = {"embed and more", "app.py", 5, 6, 3}, other = embed;
    other.file_bytes = 0;
    ledger_ref function = frames_intern_function(&embed);
    uint32_t frame = frames_intern_line(function, 4);
    assert_int_equal(frames_intern_line(frames_intern_function(&embed), 4), frame);
    assert_int_equal(frames_intern_line(function, 5), frame + 1);
    assert_int_equal(frames_intern_line(frames_intern_function(&other), 4), frame + 2);

    struct snapshot snapshot;
    assert_int_equal(snapshot_read(&OWN_LEDGER, &snapshot), LEDGER_OK);
    assert_int_equal(snapshot.text_frames.count, 3);
    const struct snapshot_text_frame *read = snapshot.text_frames.items;
    assert_true(read->frame == frame && read->line == 4 && read->first_line == 3);
    assert_string_equal(snapshot.text.items + read->name, "embed");
    assert_string_equal(snapshot.text.items + read->file, "app.py");
    assert_string_equal(snapshot.text.items + read[2].file, "");
    snapshot_end(&snapshot);
}

TEST(the_filter_empties_with_the_heap) {
    struct lane_choice lane = {0};
    for (size_t slot = 0; slot < SLOTS; slot++) {
        heap_remove(&lane, address_of(slot), RIG_DEATH);
        model_free(&model.objects[slot]);
    }
    compare_with_model();
    assert_true(*filter_mask(address_filter) + 1 >= 32 * SLOTS / 2);
    for (size_t slot = 0; slot < SLOTS; slot++)
        assert_false(filter_may_hold((void *)address_of(slot)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_agrees_with_the_model),
        cmocka_unit_test(a_watch_is_reported_once),
        cmocka_unit_test(a_text_frame_is_stored_once_and_read_back),
        cmocka_unit_test(the_filter_empties_with_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
