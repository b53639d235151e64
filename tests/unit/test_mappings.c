// Random mappings and unmappings, on the ledger and on a model that has an owner for each page.
#include "sampler/mappings/mappings.h"
#include "sampler/mappings/range_tree.h"
#include "tests/unit/ledger_rig.h"

enum { PAGES = 4000, PAGE = 4096, SITES = 20, STEPS = 60000, STEPS_BETWEEN_READS = 500 };

static struct model {
    struct {
        int site; // plus one; 0 if the page is not mapped
        uint64_t born;
    } pages[PAGES];
    uint64_t live[SITES], at_peak[SITES], live_bytes, peak_bytes;
} model;

static struct address_range range_of(size_t first, size_t end) {
    return (struct address_range){GIB + first * PAGE, GIB + end * PAGE};
}

static void set_page(size_t page, int site, uint64_t born) {
    if (model.pages[page].site) {
        model.live[model.pages[page].site - 1] -= PAGE;
        model.live_bytes -= PAGE;
    }
    model.pages[page].site = site;
    model.pages[page].born = born;
    if (site) {
        model.live[site - 1] += PAGE;
        model.live_bytes += PAGE;
    }
}

// The site is told by the depth of its stack.
static void map(size_t first, size_t end, int site) {
    uint16_t units[STACK_UNITS(SITES)], *next = units;
    for (int frame = 0; frame <= site; frame++)
        next = stack_put_frame(next, LEDGER_FIRST_FRAME);
    mappings_add(range_of(first, end), &(struct origin){.stack = stack_finish(units, next)});
    for (size_t page = first; page < end; page++)
        set_page(page, site + 1, mappings_latest_born());
    if (model.live_bytes > model.peak_bytes) {
        model.peak_bytes = model.live_bytes;
        memcpy(model.at_peak, model.live, sizeof model.live);
    }
}

static void unmap(size_t first, size_t end, uint64_t latest_born) {
    mappings_remove(range_of(first, end), latest_born);
    for (size_t page = first; page < end; page++)
        if (model.pages[page].born <= latest_born)
            set_page(page, 0, 0);
}

static void compare_with_model(void) {
    struct snapshot snapshot;
    assert_int_equal(snapshot_read(&OWN_LEDGER, &snapshot), LEDGER_OK);
    uint64_t bytes = 0;
    ARRAY_EACH (mapping, snapshot.mappings) {
        for (uint64_t at = mapping->address; at < mapping->address + mapping->size; at += PAGE) {
            assert_int_equal(model.pages[(at - GIB) / PAGE].site,
                             snapshot.mapping_sites.items[mapping->site].frames.count);
            assert_int_equal(model.pages[(at - GIB) / PAGE].born, mapping->born);
        }
        bytes += mapping->size;
    }
    assert_int_equal(bytes, model.live_bytes);
    assert_int_equal(snapshot.header.mappings.peak_bytes, model.peak_bytes);
    ARRAY_EACH (site, snapshot.mapping_sites)
        assert_int_equal(site->peak_bytes, model.at_peak[site->frames.count - 1]);
    snapshot_end(&snapshot);
}

TEST(each_page_has_the_owner_that_the_model_gives_it) {
    uint64_t seed = 1, a_while_ago = 0;
    rig_start(16 * MIB);
    for (int step = 1; step <= STEPS; step++) {
        size_t longest = step % 97 ? 12 : 600, length = 1 + test_random(&seed) % longest;
        size_t first = test_random(&seed) % (PAGES - length), choice = test_random(&seed) % 8;
        if (choice < (step / 10000 % 2 ? 2 : 5))
            map(first, first + length, (int)(test_random(&seed) % SITES));
        else // some unmappings are overtaken by other threads' mappings
            unmap(first, first + length, choice == 7 ? a_while_ago : mappings_latest_born());
        if (step % STEPS_BETWEEN_READS == 0) {
            compare_with_model();
            a_while_ago = mappings_latest_born();
        }
    }
}

static int depth_under(ledger_ref ref) {
    if (!ref)
        return 0;
    const struct ledger_mapping *node = ledger_at(ref);
    int lower = depth_under(node->lower), higher = depth_under(node->higher);
    return 1 + (lower > higher ? lower : higher);
}

// The kernel hands out addresses in falling order, the worst case for a plain search tree.
TEST(the_tree_stays_shallow) {
    enum { COUNT = 1 << 16 };
    struct range_tree tree = {0};
    struct ledger_appender appender = {0};
    for (uint64_t i = COUNT; i > 0; i--) {
        struct ledger_mapping *record =
            ledger_reserve(&appender, LEDGER_MAPPINGS, sizeof *record, LEDGER_ORDINARY);
        record->range = (struct ledger_sample){.address = i * PAGE, .size = PAGE};
        ledger_publish(&appender, sizeof *record);
        range_tree_add(&tree, record);
    }
    assert_in_range(depth_under(tree.root), 17, 60);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_page_has_the_owner_that_the_model_gives_it),
        cmocka_unit_test(the_tree_stays_shallow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
