// The pprof writer and reader: round trips, and damaged files.
#include "dump/profile/heap_profile.h"
#include "dump/profile/pprof_write.h"
#include "dump/profile/variance.h"
#include "tests/unit/unit.h"
#include "tools/analysis/names/demangle.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/rows.h"
#include "tools/formats/gunzip.h"
#include "tools/source/load.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static uint64_t seed;

static uint32_t below(uint64_t limit) {
    return test_random(&seed) % limit;
}

// Of any magnitude, so that varints of every length occur.
static uint64_t any_number(void) {
    return test_random(&seed) >> below(64);
}

static profile_text any_text(struct profile *profile) {
    char text[12] = "";
    for (size_t i = below(sizeof text); i > 0; i--)
        text[i - 1] = (char)(1 + below(255));
    return profile_intern(profile, text);
}

static void add_code(struct profile *profile, size_t count) {
    for (size_t i = below(4); i > 0; i--)
        profile_add_mapping(profile,
                            (struct profile_mapping){any_number(), any_number(), any_number(),
                                                     any_text(profile), any_text(profile), below(2),
                                                     below(2), below(2), below(2)});
    for (size_t i = 0; i < count; i++) {
        struct profile_line lines[3];
        for (size_t j = 0; j < COUNT_OF(lines); j++) {
            struct profile_function function = {any_text(profile), any_text(profile),
                                                any_text(profile), (int64_t)any_number()};
            lines[j] = (struct profile_line){.function = profile_add_function(profile, function),
                                             .number = (int64_t)any_number()};
        }
        uint32_t mapping = below(profile->mappings.count + 1) - 1; // or PROFILE_NONE
        profile_add_location(
            profile, (struct profile_location){any_number(), mapping,
                                               profile_add_lines(profile, lines, below(4))});
    }
}

static void add_any_sample(struct profile *profile) {
    uint32_t frames[40];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = below(profile->locations.count);
    profile_text bytes = profile_intern(profile, "bytes");
    int64_t size = 1 + below(1000);
    struct profile_label labels[] = {
        {any_text(profile), .text = bytes},
        {profile_intern(profile, LABEL_BYTES), .unit = bytes, .number = size},
        {profile_intern(profile, LABEL_BORN), .unit = bytes, .number = (int64_t)any_number()},
        {profile_intern(profile, LABEL_MERGED), .number = -1},
    };
    struct profile_value values[2];
    for (int i = 0; i < 2; i++) {
        int64_t amount = (int64_t)(any_number() >> 16) * (below(4) ? 1 : -1);
        double variances[] = {0, (double)any_number(),
                              variance_of_draw((double)amount, i ? (double)size : 1)};
        values[i] = (struct profile_value){amount, variances[below(3)]};
    }
    struct profile_sample sample = {profile_add_frames(profile, frames, below(41)),
                                    profile_add_labels(profile, labels, below(5))};
    profile_add_sample(profile, sample, values);
}

static struct profile *any_profile(size_t samples) {
    struct profile *profile = profile_new();
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    profile->period_type =
        (struct profile_type){any_text(profile), profile_intern(profile, "bytes")};
    profile->period = (int64_t)any_number();
    profile->time_ns = (int64_t)any_number();
    profile->duration_ns = (int64_t)any_number();
    profile->default_type = any_text(profile);
    profile->drop_frames = any_text(profile);
    profile->keep_frames = any_text(profile);
    for (size_t i = below(4); i > 0; i--)
        profile_add_fact(profile, "#key", "%u", below(100));
    add_code(profile, 1 + samples / 2);
    while (profile->samples.count < samples)
        add_any_sample(profile);
    return profile;
}

static const struct profile *written, *read_back;

#define SAME_NUMBER(a, b, field) assert_int_equal((a).field, (b).field)
#define SAME_TEXT(a, b, field) \
    assert_string_equal(profile_string(written, (a).field), profile_string(read_back, (b).field))

static void assert_same_location(struct profile_location a, struct profile_location b) {
    SAME_NUMBER(a, b, address);
    SAME_NUMBER(a, b, mapping);
    SAME_NUMBER(a, b, lines.count);
    for (uint32_t i = 0; i < a.lines.count; i++) {
        struct profile_line x = written->lines.items[a.lines.first + i];
        struct profile_line y = read_back->lines.items[b.lines.first + i];
        struct profile_function f = written->functions.items[x.function];
        struct profile_function g = read_back->functions.items[y.function];
        SAME_NUMBER(x, y, number);
        SAME_NUMBER(f, g, start_line);
        SAME_TEXT(f, g, name);
        SAME_TEXT(f, g, system_name);
        SAME_TEXT(f, g, file);
    }
}

static void assert_same_sample(size_t sample) {
    struct profile_sample a = written->samples.items[sample], b = read_back->samples.items[sample];
    SAME_NUMBER(a, b, frames.count);
    SAME_NUMBER(a, b, labels.count);
    for (uint32_t i = 0; i < a.frames.count; i++)
        assert_same_location(
            written->locations.items[written->frames.items[a.frames.first + i]],
            read_back->locations.items[read_back->frames.items[b.frames.first + i]]);
    for (uint32_t i = 0; i < a.labels.count; i++) {
        struct profile_label x = written->labels.items[a.labels.first + i];
        struct profile_label y = read_back->labels.items[b.labels.first + i];
        SAME_NUMBER(x, y, number);
        SAME_TEXT(x, y, key);
        SAME_TEXT(x, y, text);
        SAME_TEXT(x, y, unit);
    }
    for (size_t type = 0; type < written->types.count; type++) {
        struct profile_value x = profile_values(written, sample)[type];
        struct profile_value y = profile_values(read_back, sample)[type];
        SAME_NUMBER(x, y, amount);
        assert_true(fabs(x.variance - y.variance) <= 1e-6 * x.variance);
    }
}

static void assert_same_mapping(struct profile_mapping a, struct profile_mapping b) {
    SAME_NUMBER(a, b, start);
    SAME_NUMBER(a, b, limit);
    SAME_NUMBER(a, b, file_offset);
    SAME_NUMBER(a, b, has_functions);
    SAME_NUMBER(a, b, has_files);
    SAME_NUMBER(a, b, has_lines);
    SAME_NUMBER(a, b, has_inline_frames);
    SAME_TEXT(a, b, file);
    SAME_TEXT(a, b, build_id);
}

static void assert_same_profile(void) {
    SAME_NUMBER(*written, *read_back, period);
    SAME_NUMBER(*written, *read_back, time_ns);
    SAME_NUMBER(*written, *read_back, duration_ns);
    SAME_NUMBER(*written, *read_back, types.count);
    SAME_NUMBER(*written, *read_back, comments.count);
    SAME_NUMBER(*written, *read_back, mappings.count);
    SAME_NUMBER(*written, *read_back, samples.count);
    SAME_TEXT(*written, *read_back, period_type.name);
    SAME_TEXT(*written, *read_back, types.items[1].unit);
    SAME_TEXT(*written, *read_back, default_type);
    SAME_TEXT(*written, *read_back, drop_frames);
    SAME_TEXT(*written, *read_back, keep_frames);
    for (size_t i = 0; i < written->comments.count; i++)
        SAME_TEXT(*written, *read_back, comments.items[i]);
    for (size_t i = 0; i < written->mappings.count; i++)
        assert_same_mapping(written->mappings.items[i], read_back->mappings.items[i]);
    for (size_t i = 0; i < written->samples.count; i++)
        assert_same_sample(i);
}

// The caller frees the bytes.
static uint8_t *encoded(const struct profile *profile, bool is_packed, size_t *size) {
    void *packed;
    assert_int_equal(pprof_encode(profile, &packed, size), 0);
    if (is_packed)
        return packed;
    void *plain = gunzip(packed, *size, size, &(struct failure){0});
    assert_non_null(plain);
    free(packed);
    return plain;
}

TEST(what_is_written_is_read_back) {
    for (int round = 0; round < 200; round++) {
        seed = round;
        struct profile *profile = any_profile(round == 0 ? 3000 : below(30));
        size_t size;
        uint8_t *bytes = encoded(profile, round % 2 == 0, &size);
        struct profile *copy = decode_profile(bytes, size, &(struct failure){0});
        assert_non_null(copy);
        written = profile;
        read_back = copy;
        assert_same_profile();
        profile_free(copy);
        profile_free(profile);
        free(bytes);
    }
}

TEST(variances_of_other_samples_are_not_restored) {
    seed = 1;
    struct profile *profile = any_profile(20);
    struct variance_note made = {0};
    assert_true(variance_note_add(&made, profile));
    char *note = variance_note_finish(&made);
    assert_true(variance_restore(profile, note));
    profile_values(profile, 7)[1].amount++;
    assert_false(variance_restore(profile, note));
    profile_values(profile, 7)[1].amount--;
    *strrchr(note, ' ') = '\0';
    assert_false(variance_restore(profile, note));
    free(note);
    profile_free(profile);
}

static int refuse_to_write(void *calls, __attribute__((unused)) const void *bytes,
                           __attribute__((unused)) size_t size) {
    ++*(int *)calls;
    errno = ENOSPC;
    return -1;
}

TEST(writing_stops_at_the_first_error) {
    seed = 2;
    struct profile *profile = any_profile(3000);
    int calls = 0;
    assert_int_equal(pprof_write(profile, refuse_to_write, &calls), -1);
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(calls, 1);
    profile_free(profile);
}

// Whatever the reader lets through must be safe for all that comes after it.
static void use(struct profile *profile) {
    struct failure failure;
    filter_set idle;
    demangle_functions(profile);
    apply_drop_frames(profile, &failure);
    struct filter filter = {.hide = "a", .tagignore = "1kb:", .taghide = "m"};
    assert_true(filter_apply(profile, &filter, &idle, &failure));
    struct measure measure;
    assert_true(choose_measure(profile, NULL, &measure, &failure));
    struct naming naming = {.lines = true, .group_label = "bytes"};
    struct namer *namer = namer_new(profile, &naming);
    row_list rows = {0};
    find_rows(&measure, namer, ORDER_BY_FLAT, &rows);
    struct comparison comparison;
    compare_profiles(&measure, &measure, &naming, &comparison);
    assert_int_equal(comparison.total.delta.amount, 0);
    comparison_end(&comparison);
    free(rows.items);
    namer_free(namer);
}

// Reads from a block of the exact size, so that the sanitizer sees any overrun.
static bool is_accepted(const uint8_t *bytes, size_t size) {
    uint8_t *exact = memcpy(malloc(size ? size : 1), bytes, size);
    struct failure failure = {0};
    struct profile *profile = decode_profile(exact, size, &failure);
    free(exact);
    assert_int_equal(profile == NULL, failure.text[0] != '\0');
    if (!profile)
        return false;
    use(profile);
    profile_free(profile);
    return true;
}

TEST(damaged_files_are_refused_or_safe) {
    int accepted = 0, rounds = 4000;
    for (int round = 0; round < rounds / 40; round++) {
        seed = round;
        struct profile *profile = any_profile(6);
        size_t size;
        uint8_t *bytes = encoded(profile, false, &size), *damaged = malloc(size);
        for (int attempt = 0; attempt < 40; attempt++) {
            memcpy(damaged, bytes, size);
            for (int faults = 1 + (int)below(3); faults > 0; faults--)
                damaged[below(size)] = below(4) ? below(256) : 0xff;
            accepted += is_accepted(damaged, below(8) ? size : below(size));
        }
        free(damaged);
        free(bytes);
        profile_free(profile);
    }
    assert_in_range(accepted, rounds / 20, rounds - rounds / 20); // both outcomes were tried
}

TEST(every_cut_of_a_gzipped_file_is_refused) {
    seed = 3;
    struct profile *profile = any_profile(4);
    size_t size;
    uint8_t *bytes = encoded(profile, true, &size);
    for (size_t kept = 0; kept <= size; kept++)
        assert_int_equal(is_accepted(bytes, kept), kept == size);
    free(bytes);
    profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back),
        cmocka_unit_test(variances_of_other_samples_are_not_restored),
        cmocka_unit_test(writing_stops_at_the_first_error),
        cmocka_unit_test(damaged_files_are_refused_or_safe),
        cmocka_unit_test(every_cut_of_a_gzipped_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
