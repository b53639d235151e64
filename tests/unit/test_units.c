#include "dump/base/units.h"
#include "tests/unit/unit.h"

#include <signal.h>

static const uint64_t REFUSED = 123456789;

static uint64_t parsed(bool (*parse)(const char *, uint64_t *), const char *text) {
    uint64_t value = REFUSED;
    bool accepted = parse(text, &value);
    assert_int_equal(accepted, value != REFUSED);
    return value;
}

TEST(sizes_read_as_people_type_them) {
    assert_int_equal(parsed(parse_size, "1"), 1);
    assert_int_equal(parsed(parse_size, "512k"), 524288);
    assert_int_equal(parsed(parse_size, " 512 KiB\r\n"), 524288);
    assert_int_equal(parsed(parse_size, "1.5 GB"), 1610612736);
    assert_int_equal(parsed(parse_size, "256Mi"), 268435456);
    const char *bad[] = {"", "k", "-1", "1,5G", "12 parsecs", "1k2", "0.1", "99999999999T"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(parsed(parse_size, bad[i]), REFUSED);
}

TEST(durations_add_their_parts) {
    assert_int_equal(parsed(parse_duration, "90"), 90000000000);
    assert_int_equal(parsed(parse_duration, "250MS"), 250000000);
    assert_int_equal(parsed(parse_duration, "0.5 min"), 30000000000);
    assert_int_equal(parsed(parse_duration, "1h 30m"), 5400000000000);
    assert_int_equal(parsed(parse_duration, "1h30"), REFUSED);
    assert_int_equal(parsed(parse_duration, "soon"), REFUSED);
}

TEST(shares_are_percentages_or_fractions) {
    assert_int_equal(parsed(parse_share, "90%"), 900);
    assert_int_equal(parsed(parse_share, "90"), 900);
    assert_int_equal(parsed(parse_share, "0.9"), 900);
    assert_int_equal(parsed(parse_share, "0.5 %"), 5);
    assert_int_equal(parsed(parse_share, "101%"), REFUSED);
}

TEST(counts_fill_64_bits) {
    assert_int_equal(parsed(parse_count, "18446744073709551615"), UINT64_MAX);
    assert_int_equal(parsed(parse_count, "18446744073709551616"), REFUSED);
    assert_int_equal(parsed(parse_count, "1.5"), REFUSED);
}

static int signal_of(const char *text) {
    int number = -1;
    parse_signal(text, &number);
    return number;
}

TEST(signals_go_by_name_or_number) {
    assert_int_equal(signal_of("USR1"), SIGUSR1);
    assert_int_equal(signal_of("sigusr2\r"), SIGUSR2);
    assert_int_equal(signal_of("10"), 10);
    assert_int_equal(signal_of("SIGRTMIN+3"), SIGRTMIN + 3);
    assert_int_equal(signal_of("rtmax-1"), SIGRTMAX - 1);
    assert_int_equal(signal_of("None"), 0);
    assert_int_equal(signal_of("USR3"), -1);
    assert_int_equal(signal_of("RTMIN+99"), -1);
    assert_int_equal(signal_of("65"), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_type_them),
        cmocka_unit_test(durations_add_their_parts),
        cmocka_unit_test(shares_are_percentages_or_fractions),
        cmocka_unit_test(counts_fill_64_bits),
        cmocka_unit_test(signals_go_by_name_or_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
