"""Real dumps, unpacked too, since a mutation seldom gets past gzip's checksum."""
import gzip
from pathlib import Path

from support import ROOT, build_host, heaptally, profiled, run

run(build_host("inlined.cc"),
    env=profiled(rate="256K", seed=1, at_exit=1, labels="tenant=acme", out="dump.pb.gz"))
heaptally("symbolize", "dump.pb.gz", "-o", "lines.pb.gz")
heaptally("merge", ROOT / "tests/fuzz/inputs/text_heap/jemalloc", "-o", "merged.pb.gz")
for packed in list(Path().glob("*.pb.gz")):
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
