"""The ledger fixtures in ledger.c's packed form, under each of its options."""
import struct
from pathlib import Path

from fixtures import LEDGER, LEDGER_2, ledger_blocks

for version, fixture in enumerate([LEDGER, LEDGER_2], start=1):
    trimmed = [block.rstrip(b"\0") for block in ledger_blocks(fixture)]
    packed = b"".join(struct.pack("<H", len(block)) + block for block in trimmed)
    for options in range(16):
        Path(f"version_{version}_options_{options}").write_bytes(bytes([options]) + packed)
