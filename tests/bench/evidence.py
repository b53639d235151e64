"""Proves that a profiler samples a row, by one untimed run that also writes its profile."""
import re
from collections import namedtuple

import launch
from pprof_file import Profile

# frames: the mean depth of the stacks, or None where the profiler does not tell
Evidence = namedtuple("Evidence", "samples frames")


def mean_depth(depths_and_weights):
    total = sum(weight for _, weight in depths_and_weights)
    return sum(depth * weight for depth, weight in depths_and_weights) / total if total else None


def of_heaptally(row, column, folder):
    row.run(column.setting(HEAPTALLY_AT_EXIT=1, HEAPTALLY_OUT="proof.pb.gz"), folder)
    if not (folder / "proof.pb.gz").exists():
        raise launch.BenchError(f"{column.name} wrote no profile of {row.name}")
    profile = Profile(folder / "proof.pb.gz")
    stacks = [(len(sample.addresses), sample.values["alloc_space"]) for sample in profile.samples]
    return Evidence(int(profile.facts["samples_taken"]), mean_depth(stacks))


def prove_mappings(row, column):
    """For a row that unmaps all that it maps, and so leaves its mark only on the peak."""
    with launch.scratch() as folder:
        row.run(column.setting(HEAPTALLY_PEAK=1, HEAPTALLY_OUT="proof.pb.gz"), folder)
        profile = Profile(folder / "proof.pb.gz")
    if "mapped_space" not in profile.types or not profile.total("mapped_space", leaf=row.name):
        raise launch.BenchError(f"{column.name} recorded no mapping of {row.name}")


def of_jemalloc(row, column, folder):
    options = column.variables["MALLOC_CONF"] + ",prof_final:true,prof_accum:true,prof_unbias:false"
    row.run(column.setting(MALLOC_CONF=options), folder)
    [heap] = folder.glob("jeprof.*.heap")
    records = re.findall(r"^@ (.*)\n +t\*: .* \[(\d+):", heap.read_text(), re.MULTILINE)
    stacks = [(len(addresses.split()), int(count)) for addresses, count in records]
    return Evidence(sum(count for _, count in stacks), mean_depth(stacks))


def of_tcmalloc(row, column, folder):
    witness = launch.built("tcmalloc_witness.c", "-shared", "-fPIC")
    row.run(column.setting(LD_PRELOAD=f"{witness}:{column.variables['LD_PRELOAD']}"), folder)
    samples, frames = map(int, (folder / "tcmalloc.counts").read_text().split())
    return Evidence(samples, frames / samples if samples else None)


def of_heaptrack(row, column, folder):
    row.run(column, folder)
    summary = re.search(r"^\s*allocations:\s*(\d+)", (folder / "stderr").read_text(), re.MULTILINE)
    return Evidence(int(summary[1]) if summary else 0, None)


def prove(row, column):
    with launch.scratch() as folder:
        found = column.prove(row, column, folder)
    if bool(found.samples) != column.samples:
        raise launch.BenchError(f"{column.name} took {found.samples} samples on {row.name}")
    return found
