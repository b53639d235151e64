"""Finds, in the library's machine code, all that a call of malloc, free or new can lead to.

glibc allocates while it holds many of its own locks, so these paths may call only functions that
neither allocate nor lock. A function counts as reached if its address is so much as mentioned, by
code or by a table that is reached. That takes in the fork handlers, which have the same rules.
"""
import bisect
import re
from collections import defaultdict

import pytest
from support import LIBRARY, TOOL_PREFIX, run

ENTRIES = (r"(?:m|c|re|aligned_|v|pv)alloc|[mrxd]allocx|sdallocx|(?:posix_)?memalign|reallocarray"
           r"|free(?:_sized|_aligned_sized)?|_Z(?:nw|na|dl|da).*")

HARMLESS = set("""
    memchr memcmp memcpy memmove memset strchr strcmp strcpy strcspn strlen strncmp strnlen strrchr
    strspn strstr strverscmp snprintf vsnprintf strerrordesc_np sigabbrev_np
    __libc_free nallocx sallocx getauxval getpid clock_gettime gnu_get_libc_version __errno_location
    __libc_current_sigrtmin __libc_current_sigrtmax
    stpcpy uname pthread_self pthread_getcpuclockid exp expm1 log __stack_chk_fail
""".split())

# alloc/hooks/atfork_hook.c explains why the first malloc may register fork handlers.
HARMLESS |= {"__register_atfork"}
HARMLESS |= {"environ", "_r_debug", "__libc_stack_end", "__libc_single_threaded"}  # variables

# With no memory left, operator new must run the program's handler or throw, as the standard's does.
OUT_OF_MEMORY = {"alloc/cxx_runtime.c"}


def tool(name, *arguments):
    return run(TOOL_PREFIX + name, *arguments, LIBRARY).stdout


class Library:
    """The functions and tables of the library by address, and what each mentions."""

    def __init__(self):
        self.names, self.ends, self.sources, self.tables = {}, {}, defaultdict(str), set()
        for line in tool("nm", "--defined-only", "--print-size", "--line-numbers").splitlines():
            if symbol := re.match(r"(\w+) (\w+) ([tTdDrR]) (\S+)", line):
                start = int(symbol[1], 16)
                self.names[start], self.ends[start] = symbol[4], start + int(symbol[2], 16)
                if symbol[3] not in "tT":
                    self.tables.add(start)
                if source := re.search(r"\.\./((alloc|sampler|dump)/.*):", line):
                    self.sources[start] = source[1]
        self.starts = sorted(self.names)
        self.mentions, self.imports = defaultdict(set), defaultdict(set)
        self.read_code()
        for place, target in re.findall(r"^(\w+) +R_\w+_RELATIVE +\*ABS\*\+0x(\w+)",
                                        tool("objdump", "--dynamic-reloc"), re.MULTILINE):
            self.mentions[self.holder(int(place, 16))].add(self.holder(int(target, 16)))

    def holder(self, address):
        start = self.starts[bisect.bisect_right(self.starts, address) - 1]
        return start if start <= address < self.ends[start] else None

    def read_code(self):
        # Our own exports count too when they are called by name, as the host may define them.
        imported = set(re.findall(r" [UwT] (\w+)", tool("nm", "--dynamic")))
        code = tool("objdump", "--disassemble", "--no-show-raw-insn", "--section=.text")
        for place, target, name in re.findall(r"^ *(\w+):.*\s([0-9a-f]+) <([^@+>]*).*>$", code,
                                              re.MULTILINE):
            function = self.holder(int(place, 16))
            if name in imported and self.holder(int(target, 16)) is None:
                self.imports[function].add(name)
            else:
                self.mentions[function].add(self.holder(int(target, 16)))

    def reach(self, pattern):
        """The path to each function or table of our own that those of such a name can reach."""
        exported = re.findall(rf"^(\w+) T (?:{pattern})$", tool("nm", "--dynamic"), re.MULTILINE)
        queue = [int(address, 16) for address in exported]
        paths = {start: [self.names[start]] for start in queue}
        for start in queue:
            for target in self.mentions[start] - paths.keys() - {None}:
                if self.is_followed(target, self.mentions[start]):
                    paths[target] = [*paths[start], self.names[target]]
                    queue.append(target)
        return paths

    def is_followed(self, start, mentioned_with):
        is_jemallocs = re.fullmatch(r"je_.*|[ns]allocx", self.names[start])
        # A loop over a table mentions the table's end, which is where the next one starts.
        is_an_end = any(self.ends[table] == start for table in mentioned_with & self.tables)
        return not (is_jemallocs or is_an_end or self.sources[start] in OUT_OF_MEMORY)

    def calls(self, pattern):
        """For each function of another library that is reached, one way to it."""
        return {name: " > ".join(path) for start, path in self.reach(pattern).items()
                for name in self.imports[start]
                if not self.is_forwarding(start, name)}

    def is_forwarding(self, start, name):
        """An entry point may pass its call on to the program's own, as those of glibc do."""
        return re.fullmatch(ENTRIES, name) and (
            re.fullmatch(ENTRIES, self.names[start]) or self.sources[start] == "alloc/operators.c")


@pytest.fixture(name="library", scope="module")
def read_library():
    return Library()


def test_it_calls_nothing_that_allocates_or_locks(library):
    calls = library.calls(ENTRIES)
    assert {"__libc_single_threaded", "expm1"} <= calls.keys()
    assert {name: path for name, path in calls.items() if name not in HARMLESS} == {}


def test_of_dump_it_runs_only_what_never_allocates(library):
    sources = {library.sources[start]: " > ".join(path)
               for start, path in library.reach(ENTRIES).items()}
    assert {"sampler/unwind/rule_probe.c", "sampler/fork.c", "dump/base/settings.c"} <= set(sources)
    # In the library, dump/base is bound to dump/runtime's strings and system calls.
    allowed = r"(?!dump/)|dump/base/|dump/runtime/(?!private_heap|raw_thread)"
    assert {source: path for source, path in sources.items() if not re.match(allowed, source)} == {}
