"""Pins the instructions of the library's own that a call runs, so that a new branch shows."""
import re
from pathlib import Path

from support import LIBRARY, ROOT, build_host, profiled, run

CALLS = 16
PARTS = ["malloc", "free", "calloc", "realloc", "free", "new", "sized delete"]  # the host's order

# A change here changes the cost of every call: measure it with `./dev bench loops`.
BEFORE_JEMALLOC = {"malloc": 3, "free": 6, "calloc": 5, "realloc": 15, "new": 9, "sized delete": 8}
# Where the build has proved the layout of the thread's cache, these are the whole call.
WHOLE_CALL = {"malloc": 26, "free": 36, "new": 28, "sized delete": 38}


def own_instructions(callgrind_file):
    """Sums the lines of the library's own source. jemalloc's code has no such lines."""
    total, is_own, is_callees_cost = 0, False, False
    for line in callgrind_file.read_text().splitlines():
        if source := re.fullmatch(r"f[lie]=(.*)", line):
            path = Path(source[1]).resolve()
            is_own = any(path.is_relative_to(ROOT / name) for name in ("alloc", "sampler", "dump"))
        elif (cost := re.fullmatch(r"\d+ (\d+)", line)) and is_own and not is_callees_cost:
            total += int(cost[1])
        is_callees_cost = line.startswith("calls=")
    return total


def has_proved_cache():
    version = re.search(rb"(5\.\d\.\d)-\d+-g", LIBRARY.read_bytes())[1]
    return version in (b"5.3.0", b"5.3.1")


def test_unsampled_calls_run_exactly_these_instructions():
    # The seed makes sure that nothing is sampled, and no helper thread adds to the count.
    # Nor does jemalloc's timer, which would return pages through our madvise on a slow run.
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=part", "--dump-before=*end_of_part*",
        "--compress-strings=no", "--compress-pos=no", build_host("unsampled_calls.cc"),
        env=profiled(rate="4G", seed=1, signal="none") | {"MALLOC_CONF": "dirty_decay_ms:-1"})
    counted = [(call, own_instructions(Path(f"part.{number}")) / CALLS)
               for number, call in enumerate(PARTS, start=len(PARTS) + 1)]
    pinned = BEFORE_JEMALLOC | (WHOLE_CALL if has_proved_cache() else {})
    assert counted == [(call, pinned[call]) for call in PARTS]
