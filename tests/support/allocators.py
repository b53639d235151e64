"""The allocators that a program may keep, and what attach/entries.cc does with each."""
import pytest
from hazards import about
from support import JEMALLOC

# With the one function of its own that entries.cc finds, and then prints.
ALLOCATORS = {"glibc": ("", ""), "jemalloc": (JEMALLOC, "mallocx"),
              "tcmalloc": ("libtcmalloc_minimal.so.4", "tc_malloc"),
              "mimalloc": ("libmimalloc.so.2", "mi_zalloc")}
each_allocator = pytest.mark.parametrize("allocator, own_function", ALLOCATORS.values(),
                                         ids=ALLOCATORS)

WAYS = """malloc calloc realloc growing reallocarray posix_memalign aligned_alloc memalign valloc
          strdup new new_array new_nothrow new_aligned""".split()
COUNT, SIZE = 4000, 4096


def assert_one_round(profile, own_function, rate):
    for way in WAYS + [own_function] * bool(own_function):
        first_bytes = COUNT * (way in ("growing", "mallocx"))
        assert profile.total("alloc_space", under=f"by_{way}") == about(
            COUNT * SIZE + first_bytes, rate), way
        assert profile.total(under=f"by_{way}") == about(COUNT * SIZE // 2, rate), way
