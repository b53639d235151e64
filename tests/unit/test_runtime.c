// The dump code's private C library, against glibc's.
#include "dump/runtime/private_heap.h"
#include "dump/runtime/runtime.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// tests/unit/meson.build gives the private functions this prefix.
#define PRIVATE(name) extern __typeof__(name) private_##name
PRIVATE(snprintf);
PRIVATE(memmove);
PRIVATE(memset);
PRIVATE(memcmp);
PRIVATE(strcmp);
PRIVATE(strstr);
PRIVATE(strrchr);
PRIVATE(strspn);
PRIVATE(strcspn);
PRIVATE(strtoull);
PRIVATE(strverscmp);
PRIVATE(qsort);
PRIVATE(floor);
PRIVATE(calloc);
PRIVATE(realloc);
PRIVATE(free);

enum { ROUNDS = 20000, TEXT_BYTES = 24 };

static void random_text(char text[TEXT_BYTES], const char *letters, uint64_t *seed) {
    size_t length = test_random(seed) % TEXT_BYTES >> test_random(seed) % 4;
    for (size_t i = 0; i < length; i++)
        text[i] = letters[test_random(seed) % strlen(letters)];
    text[length] = '\0';
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

TEST(formatting_agrees_at_every_size_of_buffer) {
    const char *format = "%s|%5s|%.*s|%c|%d|%04d|%3u|%02u|%zu|%" PRId64 "|%016" PRIx64 "|%%";
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char text[TEXT_BYTES], ours[200] = "", glibcs[200] = "";
        random_text(text, "ab%\xff", &seed);
        uint64_t wide = round ? test_random(&seed) >> round % 64 : (uint64_t)INT64_MIN;
        int narrow = (int)wide, precision = round % 9 - 1;
        size_t size = test_random(&seed) % sizeof ours;
#define ARGUMENTS \
    format, text, text, precision, text, 'x', narrow, narrow, narrow, narrow, wide, -wide, wide
        assert_int_equal(private_snprintf(ours, size, ARGUMENTS),
                         snprintf(glibcs, size, ARGUMENTS));
        assert_memory_equal(ours, glibcs, sizeof ours);
    }
    assert_int_equal(private_snprintf(NULL, 0, "%f", 1.0), -1);
}

TEST(searches_and_comparisons_agree) {
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        char a[TEXT_BYTES] = "", b[TEXT_BYTES] = "";
        random_text(a, "aab\xe9", &seed);
        random_text(b, "aab\xe9", &seed);
        size_t size = round % TEXT_BYTES;
        assert_int_equal(sign(private_memcmp(a, b, size)), sign(memcmp(a, b, size)));
        assert_int_equal(sign(private_strcmp(a, b)), sign(strcmp(a, b)));
        assert_ptr_equal(private_strstr(a, b), strstr(a, b));
        assert_ptr_equal(private_strrchr(a, b[0]), strrchr(a, b[0]));
        assert_int_equal(private_strspn(a, b), strspn(a, b));
        assert_int_equal(private_strcspn(a, b), strcspn(a, b));
    }
    assert_true(private_strverscmp("6.18.2", "6.7") > 0 && private_strverscmp("5.15", "6.7") < 0);
}

TEST(copies_agree_however_they_overlap) {
    uint64_t seed = 3;
    char ours[64] = "", glibcs[64] = "";
    for (int round = 0; round < ROUNDS; round++) {
        size_t to = test_random(&seed) % 32, from = test_random(&seed) % 32, size = round % 32;
        private_memset(ours + from, round, size / 3);
        memset(glibcs + from, round, size / 3);
        private_memmove(ours + to, ours + from, size);
        memmove(glibcs + to, glibcs + from, size);
        assert_memory_equal(ours, glibcs, sizeof ours);
    }
}

TEST(numbers_agree) {
    uint64_t seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        char text[TEXT_BYTES], *our_end, *glibcs_end;
        random_text(text, round % 2 ? "0123456789" : " -00x19fF", &seed);
        int base = (int[]){0, 10, 16}[round % 3];
        assert_int_equal(private_strtoull(text, &our_end, base), strtoull(text, &glibcs_end, base));
        assert_ptr_equal(our_end, glibcs_end);
        double number = ldexp((double)(int64_t)test_random(&seed), round % 90 - 70);
        assert_true(private_floor(number) == floor(number));
    }
}

static int compare_triples(const void *left, const void *right) {
    return memcmp(left, right, 3);
}

TEST(sorting_agrees) {
    uint64_t seed = 5;
    for (size_t count = 0; count < 200; count++) {
        char ours[600], glibcs[600];
        for (size_t i = 0; i < sizeof ours; i++)
            ours[i] = glibcs[i] = (char)(test_random(&seed) % 4);
        private_qsort(ours, count, 3, compare_triples);
        qsort(glibcs, count, 3, compare_triples);
        assert_memory_equal(ours, glibcs, sizeof ours);
    }
}

static void assert_filled(const char *block, size_t size, char byte) {
    assert_true(size == 0 || (block[0] == byte && memcmp(block, block + 1, size - 1) == 0));
}

TEST(blocks_keep_their_bytes_as_they_grow_and_others_come_and_go) {
    enum { SLOTS = 50 };
    char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    uint64_t seed = 6;
    assert_null(private_heap_enter(true));
    for (int round = 0; round < ROUNDS / 4; round++) {
        size_t slot = test_random(&seed) % SLOTS, size = test_random(&seed) % (4UL << round % 16);
        assert_filled(blocks[slot], sizes[slot], (char)slot);
        if (test_random(&seed) % 3) {
            blocks[slot] = private_realloc(blocks[slot], size);
            assert_filled(blocks[slot], size < sizes[slot] ? size : sizes[slot], (char)slot);
        } else {
            private_free(blocks[slot]);
            blocks[slot] = private_calloc(1, size);
            assert_filled(blocks[slot], size, 0);
        }
        assert_int_equal((uintptr_t)blocks[slot] % 16, 0);
        memset(blocks[slot], (int)slot, sizes[slot] = size);
    }
    volatile size_t half = SIZE_MAX / 2;
    assert_null(private_calloc(half, 4));
    private_heap_delete(private_heap_use(NULL));
    errno = 0;
    assert_null(private_calloc(1, 1));
    assert_int_equal(errno, ENOMEM);
}

int main(void) {
    runtime_init(&errno, 4096, strerrordesc_np);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formatting_agrees_at_every_size_of_buffer),
        cmocka_unit_test(searches_and_comparisons_agree),
        cmocka_unit_test(copies_agree_however_they_overlap),
        cmocka_unit_test(numbers_agree),
        cmocka_unit_test(sorting_agrees),
        cmocka_unit_test(blocks_keep_their_bytes_as_they_grow_and_others_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
