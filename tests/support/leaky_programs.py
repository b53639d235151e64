"""Writes small programs that lose and keep memory in many ways. A seed decides each one.

Every site is a function `site_N`, which makes one thing, is called in one place, and leaves the
thing to one fate.
"""
import random
import re
from pathlib import Path

from support import ROOT, run

# Each is the body of a site, which returns a pointer to what it has made.
THINGS = [
    "return written(malloc({size}), {size});",
    "return calloc({count}, {size});",
    "return realloc(written(malloc(8), 8), {size});",
    "return aligned_alloc(64, 64 * {count});",
    'return strdup("a name that is of no great length");',
    "return new long[{count}]();",
    "return new std::vector<long>({count});",
    "return new std::string({size}, 'x');",
    "return new std::list<int>({count});",
    "auto *map = new std::map<int, long>;"
    " for (int i = 0; i < {count}; i++) (*map)[i] = i; return map;",
    "return make_ring({count});",
    "return make_shared_cycle();",
    "return from_plugin({size}, {flag});",
]
# Each does something with `thing`. These surely lose it.
LOSING = [
    "",
    "",
    "global[{number}] = thing; global[{number}] = nullptr;",
    "keep_in_freed_block(thing, {size});",
    "keep_past_shrunk_end(thing);",
    "keep_in_lost_block(thing);",
]
# These keep it for good, or for as long as their thread or frame lasts.
KEEPING = [
    "global[{number}] = thing;",
    "global[{number}] = (char *)thing + 1;",
    "keep_in_container(thing);",
    "in_thread[{number}] = thing;",
    "keep_on_stack(thing);",
]
# Each runs `scene`, a function that makes a thing and leaves it to its fate.
PLACES = [
    "{scene}();",
    "{scene}();",
    "deep_down({scene}, {count});",
    "in_joined_thread({scene});",
    "in_detached_thread({scene});",
    "in_waiting_thread({scene});",
    "in_ended_fiber({scene});",
    "in_parked_fiber({scene});",
    "atexit({scene});",
]
# What a program does in between, which leaves stale words about.
NOISE = ["", "", "churn({size}, {count});", "leave_dangling({size});", "leave_unwritten({size});",
         "fill_vector({count});"]
ENDINGS = ["return 0;", "return 0;", "exit(0);", "deep_down(exit_now, 3);",
           "in_joined_thread(exit_now);", "in_ended_fiber(exit_now);"]
COMPILERS = ["g++ -O0", "g++ -O2", "clang++ -O1", "clang++ -O2"]
SITE_COUNT = 24


def write(seed):
    """The program's text, and the sites that surely lose what they make."""
    rng = random.Random(seed)
    sizes = [rng.choice([8, 16, 24, 32, 48, 64, 100, 256, 1000, 4096, 20000, 300000])
             for _ in range(4)]  # few, so that addresses are reused

    def pick(choices, **words):
        return rng.choice(choices).format(size=rng.choice(sizes), count=rng.randint(1, 8),
                                          flag=rng.randint(0, 1), **words)

    lines, steps = ['#include "tests/hosts/holders/scenes.h"'], []
    losers = set()
    for number in range(SITE_COUNT):
        fate, place = rng.choice(LOSING + KEEPING), rng.choice(PLACES)
        if fate in LOSING or ("on_stack" in fate and not re.search("waiting|parked", place)) or (
                "in_thread" in fate and re.search("joined|detached", place)):
            losers.add(f"site_{number}")
        lines += [f"SITE void *make_{number}() {{ {pick(THINGS)} }}",
                  f"SITE void site_{number}() {{ void *thing = seen(make_{number}());"
                  f" {pick([fate], number=number)} seen(thing); }}"]
        steps += [pick(NOISE), pick([place], scene=f"site_{number}")]
    return "\n".join([*lines, "int main() {", *filter(None, steps), pick(ENDINGS), "}\n"]), losers


def build(seed, folder):
    """Returns the program, which must be run in the folder."""
    folder = Path(folder).absolute()
    if not (folder / "plugin.so").exists():
        run("gcc", "-O2", "-g", "-shared", "-fPIC", "-xc", "-", "-o", folder / "plugin.so",
            input="#include <stdlib.h>\nvoid *make(size_t size) { return calloc(1, size); }")
    program = folder / f"program_{seed}"
    program.with_suffix(".cc").write_text(write(seed)[0])
    run(*COMPILERS[seed % len(COMPILERS)].split(), "-gdwarf-4", "-fno-optimize-sibling-calls",
        "-pthread", f"-I{ROOT}", program.with_suffix(".cc"), "-o", program)
    return program
