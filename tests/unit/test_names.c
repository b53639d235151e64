// Demangling, what counts as a wrapper, and text that is safe to show.
#include "tests/unit/unit.h"
#include "tools/analysis/names/demangle.h"
#include "tools/analysis/names/skipped_frames.h"
#include "tools/base/human.h"
#include "tools/base/text.h"

#include <stdlib.h>
#include <string.h>

TEST(names_are_demangled_in_pprofs_style) {
    static const char *const CASES[][2] = {
        {"main", "main"},
        {"_ZN2ns1fIiEEvi", "ns::f"},
        {"_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_iteratorIPiS1_"
         "EEDpOT"
         "_.isra.0",
         "std::vector::_M_realloc_insert"},
        {"_ZN12_GLOBAL__N_14growEv", "(anonymous namespace)::grow"},
        {"_ZN1AIiElsIcEEvT_", "A::operator<<"},
        {"_ZNK1AIiEptEv", "A::operator->"},
        {"_ZNK1AIiEltERKS0_", "A::operator<"},
        {"_ZN11my_operatorIiE1fEv", "my_operator::f"},
        {"_Znwm", "operator new"},
        {"_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE", "alloc::raw_vec::finish_grow"},
        {"_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE.llvm.123",
         "alloc::raw_vec::finish_grow"},
        {"_RNvCs1234_7mycrate4grow", "mycrate::grow"},
        {"ns::Map<int, char>::operator()(int)", "ns::Map::operator()"},
        {"java.util.List.<init>", "java.util.List.<init>"},
        {"main.(*Cache).Put", "main.(*Cache).Put"},
        {"_Znonsense", "_Znonsense"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct profile *profile = profile_new();
        profile_text text = profile_intern(profile, CASES[i][0]);
        profile_add_function(profile, (struct profile_function){.name = text, .system_name = text});
        for (int pass = 0; pass < 2; pass++) {
            demangle_functions(profile);
            assert_string_equal(profile_string(profile, profile->functions.items->name),
                                CASES[i][1]);
            assert_int_equal(profile->functions.items->system_name, text);
        }
        profile_free(profile);
    }
}

static bool is_passed_over(const char *name) {
    char copy[256];
    snprintf(copy, sizeof copy, "%s", name);
    strip_build_suffixes(copy);
    return is_allocation_wrapper(copy) || is_standard_library_function(copy);
}

TEST(wrappers_are_known_in_every_spelling) {
    static const char *const PASSED[] = {
        "zmalloc",
        "strdup.part.0",
        "xmalloc.constprop.0.cold",
        "operator new[](unsigned long)",
        "void std::vector<Mine, Pool<Mine> >::_M_realloc_insert<Mine>(Mine&&) [clone .cold]",
        "unsigned long* __gnu_cxx::new_allocator<unsigned long>::allocate(unsigned long)",
        "std::map<int, Mine>::operator[](int const&)",
        "std::basic_string::operator std::basic_string_view",
        "<alloc::vec::Vec<T> as core::clone::Clone>::clone::h0123456789abcdef",
        "<T as alloc::string::ToString>::to_string",
        "<&mut [u8] as std::io::Write>::write",
        "hashbrown::raw::RawTable<T,A>::reserve_rehash",
    };
    static const char *const OWN[] = {
        "malloc_stats_cache",
        "my_strdup",
        "stdlib::load",
        "mine::std::load",
        "std::vector<int, std::allocator<int> > load<int>(std::string const&)",
        "std::string (anonymous namespace)::load()",
        "Mine::operator std::string",
        "<mine::Cache as core::clone::Clone>::clone",
        "core.Load",
    };
    for (size_t i = 0; i < COUNT_OF(PASSED); i++)
        if (!is_passed_over(PASSED[i]))
            fail_msg("%s was not passed over", PASSED[i]);
    for (size_t i = 0; i < COUNT_OF(OWN); i++)
        if (is_passed_over(OWN[i]))
            fail_msg("%s was passed over", OWN[i]);
}

TEST(only_suffixes_of_compilers_are_stripped) {
    static const char *const CASES[][2] = {
        {"grow.isra.0", "grow"},
        {"grow.llvm.8812", "grow"},
        {"main.partition", "main.partition"},
        {"main.cold", "main"},
        {"main.main.func1", "main.main.func1"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s", CASES[i][0]);
        strip_build_suffixes(name);
        assert_string_equal(name, CASES[i][1]);
    }
}

TEST(text_cannot_steer_a_terminal) {
    const char *hostile = "a\033[2J\n\xc2\x9b\xff\xc3\xa9\xe2\x80\xae\xe2\x80\xac\xed\xa0\x80";
    char *safe = terminal_text(hostile), *valid = utf8_text(hostile);
    assert_string_equal(safe, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9\\xe2\\x80\\xae\\xe2\\x80\\xac"
                              "\\xed\\xa0\\x80");
    assert_string_equal(valid,
                        "a\033[2J\n\xc2\x9b\\xff\xc3\xa9\xe2\x80\xae\xe2\x80\xac\\xed\\xa0\\x80");
    free(safe);
    free(valid);
}

TEST(wide_characters_take_two_columns) {
    char text[] = "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e\xe8\xaa\x9e";
    assert_int_equal(text_width(text), 8);
    text_shorten(text, 6);
    assert_string_equal(text, "\xe6\x97\xa5...");
}

TEST(numbers_read_well_at_the_edges) {
    assert_string_equal(human_bytes(-0.2).text, "0 B");
    assert_string_equal(human_bytes(1023).text, "1023 B");
    assert_string_equal(human_bytes(1048575).text, "1.00 MiB");
    assert_string_equal(human_bytes(-10485000).text, "-10.0 MiB");
    assert_string_equal(human_change(1234567, "count").text, "+1,234,567");
    assert_string_equal(human_change(-123456, "count").text, "-123,456");
    assert_string_equal(human_amount(90e9, "nanoseconds").text, "1.50 min");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_demangled_in_pprofs_style),
        cmocka_unit_test(wrappers_are_known_in_every_spelling),
        cmocka_unit_test(only_suffixes_of_compilers_are_stripped),
        cmocka_unit_test(text_cannot_steer_a_terminal),
        cmocka_unit_test(wide_characters_take_two_columns),
        cmocka_unit_test(numbers_read_well_at_the_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
