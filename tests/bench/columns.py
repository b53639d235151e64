"""The allocators and profilers that are compared."""
import dataclasses
import functools
import shutil
import tempfile
from pathlib import Path

import evidence
import launch
import support

TCMALLOC_LIBRARY = "libtcmalloc.so.4"
RATE_BYTES = 512 * support.KIB


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    name: str
    variables: dict
    baseline: str = "jemalloc"  # the column that its ratios are to
    wrapper: tuple = ()         # a command that runs the program
    prove: object = None        # a function of evidence.py, for a profiler
    samples: bool = True        # what that must find
    writes_to_stderr: bool = False
    ledger_parent: object = None

    def but(self, **fields):
        return dataclasses.replace(self, **fields)

    def setting(self, **variables):
        return self.but(variables=self.variables | variables)

    def environment(self, **variables):
        """Small and fixed, so that the caller's own settings cannot reach a run."""
        variables = {"PATH": "/usr/bin:/bin"} | self.variables | variables
        return {name: str(value) for name, value in variables.items()}


GLIBC = Column("glibc", {})
JEMALLOC = Column("jemalloc", {"LD_PRELOAD": support.JEMALLOC})
CONTROL = JEMALLOC.but(name="control")  # the baseline again: its ratio is the noise alone
JEMALLOC_PROF = JEMALLOC.but(name="jemalloc-prof", prove=evidence.of_jemalloc).setting(
    MALLOC_CONF="prof:true,lg_prof_sample:19")
TCMALLOC = Column("tcmalloc", {"LD_PRELOAD": TCMALLOC_LIBRARY}, prove=evidence.of_tcmalloc,
                  samples=False)
TCMALLOC_SAMPLED = TCMALLOC.but(name="tcmalloc-sampled", baseline="tcmalloc", samples=True).setting(
    TCMALLOC_SAMPLE_PARAMETER=RATE_BYTES)
HEAPTRACK = JEMALLOC.but(name="heaptrack", wrapper=("heaptrack", "-o", "heaptrack"),
                         prove=evidence.of_heaptrack, writes_to_stderr=True)
PEERS = [JEMALLOC_PROF, TCMALLOC, TCMALLOC_SAMPLED]

NAMES = ["glibc", "jemalloc", "control", "floor", "heaptally", "rate-0", "no-signal", "tmpfs",
         "disk", "jemalloc-prof", "tcmalloc", "tcmalloc-sampled", "heaptrack", "python-off",
         "tracemalloc", "memray", "memray-objects", "record", "record-wall", "gperftools-cpu",
         "perf", "plain", "own", "attached", "heaptrack-p", "memray-attach"]


def heaptally(name, library):
    """Runs a copy: all builds get paths of one length, and a rebuild cannot change the run."""
    copy = shutil.copy(library, Path(tempfile.mkdtemp(dir=launch.workspace().name),
                                     support.LIBRARY.name))
    return Column(name, {"LD_PRELOAD": copy}, prove=evidence.of_heaptally)


@functools.cache
def floor():
    library = Path(launch.workspace().name, "libfloor.so")
    support.run("gcc", "-O2", "-shared", "-fPIC", "-fno-builtin", "-falign-functions=32",
                "-static-libgcc", "-Wl,-z,now,-Bsymbolic-functions", launch.WORKLOADS / "floor.c",
                support.BUILD / "alloc/jemalloc/libjemalloc_renamed.a", "-lm", "-o", library)
    return Column("floor", {"LD_PRELOAD": library})


def at_rate_0(build):
    return build.but(name="rate-0", samples=False).setting(HEAPTALLY_RATE=0)


def at_rate_1(build):
    return build.setting(HEAPTALLY_RATE=1)


def without_signal(build):
    return build.but(name="no-signal").setting(HEAPTALLY_SIGNAL="none")


def with_ledger_files(build):
    return [build.but(name="tmpfs", baseline=build.name, ledger_parent="/dev/shm"),
            build.but(name="disk", baseline=build.name, ledger_parent=launch.workspace().name)]
