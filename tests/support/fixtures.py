"""Files of each version of the formats, which every later release must read."""
import gzip
import struct

from support import ROOT

LEDGER = ROOT / "tests/fixtures/version_1.ledger.gz"
PROFILE = ROOT / "tests/fixtures/version_1.pb.gz"
LEDGER_2 = ROOT / "tests/fixtures/version_2.ledger.gz"
PROFILE_2 = ROOT / "tests/fixtures/version_2.pb.gz"
HEADER_BYTES, BLOCK_BYTES = 4096, 32768  # the first is more than any version's header has


def used_blocks(ledger):
    """The used part of each of a ledger's blocks, the header first."""
    [size] = struct.unpack_from("<Q", ledger, 24)
    yield ledger[:HEADER_BYTES]
    for start in range(BLOCK_BYTES, size, BLOCK_BYTES):
        [used] = struct.unpack_from("<I", ledger, start + 4)
        yield ledger[start:start + used]


def ledger_blocks(fixture=LEDGER):
    return used_blocks(gzip.decompress(fixture.read_bytes()))


def ledger_records(ledger, kind):
    """The records of a kind whose size is fixed."""
    for block in list(used_blocks(ledger))[1:]:
        found, size = struct.unpack_from("<HH", block)
        if found == kind:
            yield from (block[at:at + size] for at in range(8, len(block), size))


def smallest_core(ledger_path=b"", fixture=LEDGER):
    """A core dump with nothing but the anchor and the used parts of that ledger."""
    anchor_address, ledger_address = 0x10000, 0x100000
    anchor = struct.pack("<16sQQ4064s", b"heaptally anchor", anchor_address, ledger_address,
                         ledger_path)
    segments = [(ledger_address + number * BLOCK_BYTES, block)
                for number, block in enumerate(ledger_blocks(fixture))]
    segments += [(anchor_address, anchor)]
    core = struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                       len(segments))
    offset = len(core) + 56 * len(segments)
    for address, memory in segments:
        core += struct.pack("<IIQQQQQQ", 1, 6, offset, address, 0, len(memory), len(memory), 1)
        offset += len(memory)
    return core + b"".join(memory for _, memory in segments)
